import io

import numpy as np
import pytest
from PIL import Image, ImageCms, PngImagePlugin

from pagemill.engine.errors import Rejected
from pagemill.engine.formats.folder_images import FolderPage, draw_page, open_page
from pagemill.engine.images import decode, encode_png, grey
from pagemill.engine.ingest.decode import open_document
from pagemill.engine.png import quick_png

PIXELS = np.random.default_rng(0).integers(0, 256, (100, 70, 3), np.uint8)


@pytest.mark.parametrize("shaded", [False, True])
@pytest.mark.parametrize("rows", [1, 48, 100])
def test_pixels_come_back_exactly_and_grey_ones_take_one_channel(shaded, rows):
    plain = PIXELS[:rows, :, [0, 0, 0]].copy()
    last_in_colour = np.concatenate([plain[:-1], PIXELS[:1]])
    for pixels, mode in ((plain, "L"), (last_in_colour, "RGB"), (PIXELS[:rows], "RGB")):
        png = quick_png(pixels, grey(pixels), shaded)
        assert np.array_equal(decode(png), pixels)
        with Image.open(io.BytesIO(png)) as image:
            assert image.mode == mode
            image.verify()


def _saved(**options):
    Image.fromarray(PIXELS).save(file := io.BytesIO(), "PNG", **options)
    return file.getvalue()


def _special_files():
    (exif := Image.Exif())[0x0112] = 6
    (xmp := PngImagePlugin.PngInfo()).add_itxt("XML:com.adobe.xmp", '<x tiff:Orientation="6"/>')
    turned = _saved(exif=exif)
    start, data = turned.index(b"eXIf") - 4, turned.index(b"IDAT") - 4
    yield from (turned, _saved(pnginfo=xmp), _saved(transparency=tuple(PIXELS[0, 0].tolist())))
    yield turned[:start] + turned[data:-12] + turned[start:data] + turned[-12:]  # after the pixels
    yield _saved(icc_profile=ImageCms.ImageCmsProfile(ImageCms.createProfile("LAB")).tobytes())


@pytest.mark.parametrize("png", [encode_png(PIXELS), *_special_files()], ids=range(6))
def test_a_folder_s_png_has_the_pixels_that_ingest_draws(png, tmp_path, capfd):
    (path := tmp_path / "page.png").write_bytes(png)
    with open_document(path, "PNG") as draw:
        wanted = draw(1, 0).pixels
    assert np.array_equal(draw_page(FolderPage("page", path)).pixels, wanted)
    assert np.array_equal(decode(open_page(FolderPage("page", path))[1]), wanted)
    assert not capfd.readouterr().err


def test_a_damaged_png_is_rejected_without_noise(tmp_path, capfd):
    (path := tmp_path / "page.png").write_bytes(encode_png(PIXELS)[:-4000])
    with pytest.raises(Rejected, match="truncated"):
        draw_page(FolderPage("page", path))
    assert not capfd.readouterr().err
