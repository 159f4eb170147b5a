"""`prompts`."""

from argparse import Namespace

from occtext.experiment.prompt_list import requests_of, write_requests

from .options import chosen


def prompts(arguments: Namespace) -> None:
    requests = requests_of(chosen(arguments))
    write_requests(requests, arguments.out)
    print(f"{len(requests)} prompts are in {arguments.out}")
    print(f"Save each picture in one folder, under the name in `file`, as FOLDER/{requests[0]['file']}")
    print("Then add `--set pictures.NAME=FOLDER` to `occtext run`, or `pictures: {NAME: FOLDER}` to params.yaml")
