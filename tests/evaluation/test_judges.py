import io
import json
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch
from helpers import REQUEST
from PIL import Image, ImageDraw, ImageOps

from occtext import Renderer
from occtext.core import raster
from occtext.core.errors import InputError, SetupError
from occtext.evaluation.detectors import Detr, GroundingDino, caption, detections
from occtext.evaluation.original_dino import OriginalGroundingDino, with_phrase_masks
from occtext.evaluation.panel import in_whole_pictures
from occtext.evaluation.readers import EasyOcr, RapidOcr
from occtext.evaluation.text import match_text

pytestmark = pytest.mark.slow


def sign(text, cover=None):
    ink = raster.rasterise(text, (0.1, 0.35, 0.9, 0.65), (320, 192), raster.read_font(None))
    picture = ImageOps.colorize(ink, "#a02028", "white")
    if cover:
        ImageDraw.Draw(picture).rectangle(cover, "#2050c0")
    return picture


@pytest.mark.parametrize("name", ["rapidocr", "easyocr"])
def test_real_readers_read_whole_and_partly_covered_words(name, easyocr_folder):
    read = (RapidOcr() if name == "rapidocr" else EasyOcr(folder=easyocr_folder)).load("cpu")
    pictures = [sign("HARBOUR"), sign("HARBOUR", (250, 40, 310, 150)), Image.new("RGB", (200, 200), "teal")]
    whole, covered, blank = (match_text(found, "HARBOUR").similarity for found in read(pictures))
    assert whole == 1
    assert 0.7 < covered < 1
    assert blank == 0
    pictures[0].save(content := io.BytesIO(), "PNG")
    assert json.loads(json.dumps(in_whole_pictures(read, [content.getvalue()], [], "reader")))[0]["status"] == "ok"


def test_easyocr_without_its_weights_names_the_fix():
    with pytest.raises(SetupError, match=r"easyocr: not in the cache.*check --fetch"):
        EasyOcr(folder="empty").fetch(download=False)


def test_easyocrs_downloads_take_turns(easyocr_folder, monkeypatch):
    """Every one of them goes through the same temp.zip."""
    fetched = []

    def download(url, name, folder, verbose):
        with (scratch := Path(folder, "temp.zip")).open("x"):
            time.sleep(0.5)
            fetched.append(shutil.copy(Path(easyocr_folder, name), folder))
        scratch.unlink()

    monkeypatch.setattr("easyocr.easyocr.download_and_unzip", download)
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(EasyOcr.fetch, [EasyOcr(folder="weights")] * 2))
    assert sorted(Path(path).name for path in fetched) == ["craft_mlt_25k.pth", "english_g2.pth"]


def test_detr_finds_the_miniatures_object_only_where_it_is():
    renderer = Renderer("mini")
    picture = renderer.render(**REQUEST | {"occluder": "clock"}, method="dual-stream-plus")
    present, absent = Detr().load("cpu")([picture.image, renderer.base(picture).image], "clock")
    x0, y0, x1, y1 = present[0].box
    assert present[0].score > 0.35 > max((found.score for found in absent), default=0)
    assert picture.mask[int(8 * (y0 + y1)), int(8 * (x0 + x1))]


def test_detr_refuses_a_name_outside_its_classes():
    with pytest.raises(InputError, match="cannot look for 'vinyl record'"):
        Detr().check("vinyl record")


def test_centre_boxes_become_clipped_corners_best_first():
    boxes = torch.tensor([[0.5, 0.25, 0.5, 0.25], [0.875, 0.5, 0.5, 1.5], [0.5, 0.5, 0.1, 0.1]])
    found = detections(boxes, torch.tensor([0.4, 0.9, 0.01]))
    assert [detection.box for detection in found] == [(0.625, 0, 1, 1), (0.25, 0.125, 0.75, 0.375)]
    assert caption("Vinyl Record") == "vinyl record."


@pytest.fixture(scope="module")
def original(tmp_path_factory, bert_folder):
    path = tmp_path_factory.mktemp("original") / "random.pth"
    path.touch()
    torch.manual_seed(0)
    state = OriginalGroundingDino(checkpoint=str(path), bert=bert_folder).build().state_dict()
    torch.save({"model": {f"module.{name}": value for name, value in state.items()}}, path)
    return {"checkpoint": str(path), "bert": bert_folder, "side": 256}


@pytest.mark.parametrize("back_end", ["transformers", "original"])
def test_both_grounding_dinos_return_corner_fractions(back_end, dino_folder, original):
    judge = GroundingDino(model=dino_folder) if back_end == "transformers" else OriginalGroundingDino(**original)
    batches = judge.load("cpu")([sign("A"), sign("B")], "Vinyl record")
    assert [len(found) for found in batches] == [10, 10]
    for found in batches:
        assert all(0 <= x0 < x1 <= 1 and 0 <= y0 < y1 <= 1 for x0, y0, x1, y1 in (d.box for d in found))
        assert [d.score for d in found] == sorted((d.score for d in found), reverse=True)


def test_a_checkpoint_that_does_not_fit_is_an_error(original, dino_folder):
    with pytest.raises(SetupError, match="does not fit swin-b"):
        OriginalGroundingDino(**original, backbone="swin-b").load("cpu")
    config = Path(shutil.copytree(dino_folder, "deeper"), "config.json")
    config.write_text(json.dumps(json.loads(config.read_text()) | {"encoder_layers": 2}))
    with pytest.raises(SetupError, match="lacks"):
        GroundingDino(model="deeper").load("cpu")


def test_the_bert_wrapper_is_stock_bert_on_each_phrase(bert_folder):
    from transformers import BertConfig, BertModel

    bert, ids = BertModel(BertConfig.from_pretrained(bert_folder)).eval(), torch.tensor([[5, 6, 7, 8]])
    expected = torch.cat([bert(half).last_hidden_state for half in ids.chunk(2, 1)], 1)
    mask = torch.block_diag(*torch.ones(2, 2, 2)).bool()[None]
    wrapped = with_phrase_masks(bert)(input_ids=ids, attention_mask=mask, position_ids=torch.tensor([[0, 1, 0, 1]]))
    torch.testing.assert_close(wrapped["last_hidden_state"], expected)
