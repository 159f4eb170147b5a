"""`studio`."""

import os
from argparse import Namespace
from contextlib import closing, nullcontext

from occtext.core.files import cache_folder
from occtext.core.progress import activity
from occtext.core.servers.guard import Access, Guard
from occtext.core.servers.processes import LOOPBACK, listener, until_stopped

from .links import hide_output_file, opened_in_browser

with activity("starting"):
    import uvicorn

    from occtext.core.trees import assignments
    from occtext.render.options import Options
    from occtext.studio.app import application
    from occtext.studio.session import Session


def studio(arguments: Namespace) -> None:
    bound = listener(arguments.port)
    access = Access()
    link = access.link(f"http://{LOOPBACK}:{bound.getsockname()[1]}")
    shared = Options(model=arguments.model, settings=assignments(arguments.set))
    with until_stopped(), closing(Session(shared)) as session:
        hide_output_file()
        print(f"Studio: {link}", flush=True)
        config = uvicorn.Config(Guard(application(session), access), log_level="warning", ws="none")
        with nullcontext() if arguments.no_browser else opened_in_browser(link, cache_folder()):
            uvicorn.Server(config).run([bound])
    if not session.loading.done():
        os._exit(0)  # Python would wait for the thread, which may have gigabytes to download
