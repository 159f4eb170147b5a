"""`render`."""

import warnings
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

from occtext.core.errors import InputError, note
from occtext.core.progress import activity

with activity("starting"):
    from occtext.core.trees import assignments
    from occtext.render.batch import Batch
    from occtext.render.commission import Commission, Renderers
    from occtext.render.delivery import Delivery
    from occtext.render.options import NAMES, Options
    from occtext.render.picture import vacant, writable


def render(arguments: Namespace) -> None:
    warnings.showwarning = lambda message, *_, **__: note(message)
    options = Options(**{name: getattr(arguments, name) for name in NAMES}, settings=assignments(arguments.set))
    if not arguments.batch:
        paths = one_picture(options, arguments.out or Path("out.png"), arguments.force)
    elif arguments.out:
        paths = Batch(arguments.batch, arguments.out, options, arguments.force).deliver()
    else:
        raise InputError("--batch needs -o, the folder for its pictures")
    for path in paths:
        print(path, flush=True)


def one_picture(options: Options, out: Path, force: bool) -> Iterator[Path]:
    writable(out, force)
    with activity("checking"):
        commission = Commission(options, Renderers())
        delivery = Delivery(commission, out)
        wanted = [vacant(path, force) for path in delivery.records]
        commission.renderer.lettering(commission.briefs[0])
    for remark in commission.notes:
        note(remark)
    return delivery.deliver(wanted)
