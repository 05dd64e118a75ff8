import gzip
import hashlib
import json
import struct
import zlib

import numpy as np
import pytest
from PIL import Image, ImageCms, ImageDraw, TiffImagePlugin

from pagemill.engine.errors import Rejected
from pagemill.engine.images import grey
from pagemill.engine.ingest.decode import open_document, survey
from pagemill.engine.ingest.drawn import LONGEST_SIDE
from pagemill.engine.ingest.listing import list_files

HELVETICA = "/Subtype/Type1/BaseFont/Helvetica"
WORDS = "(Minutes of the annual meeting) Tj"


def sheet():
    image = Image.new("RGB", (300, 200), "white")
    ImageDraw.Draw(image).text((10, 10), "Minutes of the meeting", fill="black", font_size=22)
    return image


def read(path, passwords=()):
    file = survey(*list_files([path]), passwords)
    with open_document(path, file.format, passwords) as draw:
        return [draw(number + 1, 72) for number in range(file.pages)]


def pixels(path):
    (page,) = read(path)
    return page.pixels


def differs(drawn, image):
    return np.abs(drawn.astype(int) - np.asarray(image)[..., ::-1]).mean()


def rejection(path, passwords=()):
    with pytest.raises(Rejected) as why:
        read(path, passwords)
    return why.value


def stream(data, entries=""):
    return f"<<{entries}/Length {len(data)}>>stream\n{data}\nendstream"


def write_pdf(folder, content="", font=HELVETICA, page="", root="", more=(), trailer=""):
    """A page of 400 by 300 points. The objects in `more` are numbered from 6."""
    objects = [
        f"<</Type/Catalog/Pages 2 0 R{root}>>",
        "<</Type/Pages/Kids[3 0 R]/Count 1/MediaBox[0 0 400 300]>>",
        "<</Type/Page/Parent 2 0 R/Contents 4 0 R"
        f"/Resources<</Font<</F 5 0 R>>/XObject<</X 6 0 R>>>>{page}>>",
        stream(content),
        f"<</Type/Font{font}>>",
        *more,
    ]
    body = "".join(f"{number} 0 obj\n{each}\nendobj\n" for number, each in enumerate(objects, 1))
    (folder / "a.pdf").write_text(f"%PDF-1.7\n{body}trailer<</Root 1 0 R{trailer}>>", "latin-1")
    return folder / "a.pdf"


def text(shown=WORDS, matrix="1 0 0 1", size=9):
    return f"BT /F {size} Tf {matrix} 200 150 Tm {shown} ET "


def composite_font(encoding, ordering):
    return (
        f"/Subtype/Type0/BaseFont/Absent/Encoding/{encoding}/DescendantFonts[<</Type/Font"
        "/Subtype/CIDFontType2/BaseFont/Absent/FontDescriptor<</FontName/Absent/Flags 4>>"
        f"/CIDSystemInfo<</Registry(Adobe)/Ordering({ordering})/Supplement 2>>>>]"
    )


def rc4(key, data):
    box, j = list(range(256)), 0
    for i in range(256):
        j = (j + box[i] + key[i % len(key)]) % 256
        box[i], box[j] = box[j], box[i]
    out, j = [], 0
    for i, byte in enumerate(data, 1):
        j = (j + box[i]) % 256
        box[i], box[j] = box[j], box[i]
        out.append(byte ^ box[(box[i] + box[j]) % 256])
    return bytes(out)


def write_locked_pdf(folder, password):
    """Revision 2 of the standard security handler."""
    pad = bytes.fromhex("28bf4e5e4e758a4164004e56fffa01082e2e00b6d0683e802f0ca9fe6453697a")
    owner = bytes(32)
    key = hashlib.md5((password + pad)[:32] + owner + struct.pack("<i", -4) + b"id").digest()[:5]
    content = rc4(hashlib.md5(key + b"\4\0\0\0\0").digest()[:10], text().encode())
    lock = f"<</Filter/Standard/V 1/R 2/P -4/O<{owner.hex()}>/U<{rc4(key, pad).hex()}>>>"
    trailer = "/Encrypt 6 0 R/ID[(id)(id)]"
    return write_pdf(folder, content.decode("latin-1"), more=[lock], trailer=trailer)


def write_tiff(path, frames):
    with TiffImagePlugin.AppendingTiffWriter(path, new=True) as file:
        for image, options in frames:
            image.save(file, "TIFF", **options)
            file.newFrame()
    return path


@pytest.mark.parametrize(
    "format", ["PNG", "TIFF", "WEBP", "AVIF", "BMP", "GIF", "JPEG", "JPEG2000", "PPM", "PDF"]
)
def test_a_file_is_read_by_its_content(tmp_path, format):
    sheet().save(path := tmp_path / "scan.heic", format, quality=95)
    assert survey(*list_files([path])).format == format
    assert differs(pixels(path), sheet()) < 2


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (b"", "unreadable"),
        (b"%PDF-1.7\n%%EOF", "unreadable"),
        (b"\x89PNG\r\n\x1a\nand no more", "unreadable"),
        (b"II*\0\xff\xff\0\0", "unreadable"),
        (b"\0\0\0\x18ftypheic" + bytes(40), "unreadable"),
        (b"PK\3\4 cut short", "unreadable"),
        (b"BMW service notes, 2019", "unsupported"),
        (gzip.compress(b"%PDF-1.7", mtime=0), "unsupported"),
    ],
)
def test_a_bad_file_is_rejected_with_its_reason(tmp_path, data, reason):
    (tmp_path / "a.pdf").write_bytes(data)
    assert rejection(tmp_path / "a.pdf").reason == reason


@pytest.mark.parametrize("format", ["JPEG", "PNG"])
def test_half_an_image_is_not_a_page(tmp_path, format):
    sheet().save(path := tmp_path / "a", format)
    path.write_bytes(path.read_bytes()[:-600])
    assert "truncated" in rejection(path).detail


@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF", "WEBP", "AVIF"])
@pytest.mark.parametrize("tag", range(1, 9))
def test_an_orientation_tag_is_applied_once(tmp_path, format, tag):
    upright = np.asarray(sheet())
    across, down = tag in (2, 3, 7, 8), tag in (3, 4, 6, 7)
    stored = upright.swapaxes(0, 1) if tag > 4 else upright
    exif = Image.Exif()
    exif[0x0112] = tag
    image = Image.fromarray(stored[:: -1 if down else 1, :: -1 if across else 1])
    image.save(tmp_path / "a", format, exif=exif, speed=10)
    assert differs(pixels(tmp_path / "a"), sheet()) < 1.5


def test_a_camera_is_known_by_its_exposure_and_damaged_tags_are_ignored(tmp_path):
    exif = Image.Exif()
    exif.get_ifd(0x8769)[0x829A] = 0.01
    sheet().save(tmp_path / "a.jpg", exif=exif)
    sheet().save(tmp_path / "b.webp", exif=b"Exif\0\0not tags at all")
    assert read(tmp_path / "a.jpg")[0].capture == "photo"
    assert read(tmp_path / "b.webp")[0].capture == "unknown"


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("a.png", np.uint16(16448)),
        ("a.tif", np.uint16(16448)),
        ("a.pgm", np.uint16(16448)),
        ("a.tif", np.float32(0.25)),
        ("a.tif", np.float32(64)),
        ("a.tif", np.int32(64)),
    ],
)
def test_deep_greys_are_scaled(tmp_path, name, value):
    Image.fromarray(np.full((20, 20), value)).save(tmp_path / name)
    assert (pixels(tmp_path / name) == 64).all()


def test_a_deep_tiff_may_count_from_white(tmp_path):
    Image.fromarray(np.full((20, 20), 16448, np.uint16)).save(tmp_path / "a.tif", tiffinfo={262: 0})
    assert (pixels(tmp_path / "a.tif") == 191).all()


def test_a_colour_profile_is_applied_unless_it_is_damaged(tmp_path):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    for old, new in [(b"rXYZ", b"----"), (b"bXYZ", b"rXYZ"), (b"----", b"bXYZ")]:
        profile = profile.replace(old, new)
    swapped = profile.replace("sRGB".encode("utf-16-be"), "sBGR".encode("utf-16-be"))
    for icc, bgr in [(swapped, [255, 0, 0]), (b"damaged", [0, 0, 255])]:
        Image.new("RGB", (9, 9), "red").save(tmp_path / "a.png", icc_profile=icc)
        assert pixels(tmp_path / "a.png")[0, 0].tolist() == pytest.approx(bgr, abs=3)


@pytest.mark.parametrize("mode", ["RGBA", "LA", "P"])
@pytest.mark.parametrize(
    ("inks", "backdrop"), [([], 255), (["black"], 255), (["white"], 0), (["white", "black"], 128)]
)
def test_lettering_on_transparency_stays_legible(tmp_path, mode, inks, backdrop):
    image = Image.new("RGBA", (300, 200))
    for line, ink in enumerate(inks):
        ImageDraw.Draw(image).text((10, 10 + 60 * line), "Minutes", fill=ink, font_size=40)
    image.convert(mode).save(tmp_path / "a.png")
    drawn = pixels(tmp_path / "a.png")
    assert (drawn[-1] == backdrop).all()
    for line in range(len(inks)):
        assert np.ptp(drawn[60 * line : 60 * line + 60]) > 120


def test_a_printed_sheet_with_a_clear_margin_stays_on_white(tmp_path):
    image = Image.new("RGBA", (400, 300))
    image.paste(sheet(), (50, 50))
    image.save(tmp_path / "a.png")
    assert (pixels(tmp_path / "a.png")[0] == 255).all()


@pytest.mark.parametrize(("dpi", "shape"), [((204, 98), (416, 300)), ((200, 400), (200, 600))])
def test_a_fax_gets_square_pixels(tmp_path, dpi, shape):
    sheet().convert("1").save(tmp_path / "fax.tif", dpi=dpi, compression="group3")
    assert pixels(tmp_path / "fax.tif").shape[:2] == shape


@pytest.mark.parametrize("compression", ["raw", "tiff_lzw"])
def test_tiff_pages_differ_in_size_and_mode_and_a_thumbnail_is_not_one(tmp_path, compression):
    options = {"compression": compression}
    frames = [
        (Image.new("RGB", (30, 20), "red").quantize(), options),
        (Image.new("RGB", (3, 2)), options | {"tiffinfo": {254: 1}}),
        (Image.new("1", (40, 50), 255), options | {"tiffinfo": {262: 0, 274: 6}}),
        (Image.new("CMYK", (60, 70), (255, 0, 0, 0)), options),
        (Image.new("L", (20, 30), 99), options),
    ]
    pages = [page.pixels for page in read(write_tiff(tmp_path / "a.tif", frames))]
    assert [page.shape[:2] for page in pages] == [(20, 30), (40, 50), (70, 60), (30, 20)]
    colours = [[0, 0, 255], [255, 255, 255], [255, 255, 0], [99, 99, 99]]
    assert [page[0, 0].tolist() for page in pages] == colours


def test_a_bad_tiff_page_costs_only_itself(tmp_path):
    path = write_tiff(tmp_path / "a.tif", [(sheet(), {})] * 2)
    plain, unknown = (struct.pack("<HHIH", 259, 3, 1, codec) for codec in (1, 9999))
    path.write_bytes(path.read_bytes().replace(plain, unknown, 1))
    assert survey(*list_files([path])).pages == 2
    with open_document(path, "TIFF") as draw:
        with pytest.raises(Rejected, match="unreadable"):
            draw(1, 72)
        assert differs(draw(2, 72).pixels, sheet()) == 0


def test_a_pixel_bomb_is_refused_by_its_header_and_a_large_photograph_is_not(tmp_path):
    def claiming(width, height):
        sheet().save(path := tmp_path / "a.png")
        data = path.read_bytes()
        chunk = b"IHDR" + struct.pack(">II", width, height) + data[24:29]
        path.write_bytes(data[:12] + chunk + struct.pack(">I", zlib.crc32(chunk)) + data[33:])
        return list_files([path])[0]

    assert survey(claiming(16320, 12240)).pages == 1
    with pytest.raises(Rejected, match="too_large"):
        survey(claiming(20000, 20000))


@pytest.mark.parametrize("name", ["a.pdf", "a.jpg", "a.png"])
def test_a_huge_page_is_scaled_down(tmp_path, name):
    Image.new("L", (9000, 90), 99).save(tmp_path / name)
    assert pixels(tmp_path / name).shape == (40, LONGEST_SIDE, 3)


def test_a_long_pdf_gives_each_page_in_any_order(tmp_path):
    first, *rest = (Image.new("L", (8, 8), 2 * number) for number in range(1, 121))
    first.save(tmp_path / "a.pdf", save_all=True, append_images=rest)
    with open_document(tmp_path / "a.pdf", "PDF") as draw:
        with pytest.raises(Rejected, match="unreadable"):
            draw(121, 72)
        for number in range(120, 0, -1):
            assert int(draw(number, 72).pixels[4, 4, 0]) == pytest.approx(2 * number, abs=1)


def test_a_page_is_cropped_then_rotated(tmp_path):
    content = "100 100 10 10 re f " + text("(kept) Tj") + text("0 100 Td (cut) Tj")
    (page,) = read(write_pdf(tmp_path, content, page="/CropBox[100 100 300 200]/Rotate 90"))
    assert (page.pixels.shape, page.text, page.capture) == ((200, 100, 3), "kept", "digital")
    assert (page.pixels[:10, :10] == 0).all()


@pytest.mark.parametrize("needs", ["", "/NeedAppearances true"])
def test_a_field_with_no_stored_appearance_shows_its_value(tmp_path, needs):
    field = "<</Type/Annot/Subtype/Widget/FT/Tx/T(a)/V(Jane Doe)/F 4/Rect[0 250 200 300]>>"
    form = f"/AcroForm<</Fields[6 0 R]/DA(/F 30 Tf 0 g)/DR<</Font<</F 5 0 R>>>>{needs}>>"
    drawn = grey(pixels(write_pdf(tmp_path, page="/Annots[6 0 R]", root=form, more=[field])))
    assert (drawn[:50, :200] < 128).sum() > 400
    assert np.median(drawn[:50, :200]) == 255


def test_a_password_opens_a_pdf_and_is_never_repeated(tmp_path):
    path = write_locked_pdf(tmp_path, b"sesame")
    assert rejection(path).reason == rejection(path, ["barley"]).reason == "password_required"
    assert "barley" not in rejection(path, ["barley"]).detail
    assert read(path, ["barley", "sesame"])[0].text == "Minutes of the annual meeting"
    assert read(write_locked_pdf(tmp_path, b""), ["barley"])[0].text.startswith("Minutes")


@pytest.mark.parametrize("rotate", [0, 90, 180, 270])
@pytest.mark.parametrize(
    ("matrix", "size"),
    [("1 0 0 1", 9), ("0 1 -1 0", 9), ("-1 0 0 -1", 9), ("0 -1 1 0", 9), ("-1 0 0 -1", -9)],
)
def test_the_text_layer_tells_how_to_turn_the_page(tmp_path, rotate, matrix, size):
    content = text("(MMMMMMMM.................) Tj", matrix, size)
    (page,) = read(write_pdf(tmp_path, content, page=f"/Rotate {rotate}"))
    rows, columns = np.nonzero(np.rot90(grey(page.pixels), -page.text_rotation // 90) < 200)
    assert np.ptp(columns) > 5 * np.ptp(rows)
    assert np.median(columns) < (columns.min() + columns.max()) / 2 - 10


def test_a_few_letters_do_not_tell_how_to_turn_the_page(tmp_path):
    assert read(write_pdf(tmp_path, text("(Fig. 1) Tj")))[0].text_rotation is None


def test_a_scan_inside_a_form_with_invisible_text(tmp_path):
    form = stream("BI /W 1/H 1/BPC 8/CS/G ID x EI", "/Subtype/Form/BBox[0 0 1 1]")
    content = "q 400 0 0 300 0 0 cm /X Do Q " + text("3 Tr " + WORDS)
    (page,) = read(write_pdf(tmp_path, content, more=[form]))
    assert (page.capture, page.flags, page.text_rotation) == ("scan", ("hidden_text",), None)
    assert page.text == "Minutes of the annual meeting"


@pytest.mark.parametrize(
    ("font", "shown", "missing"),
    [
        (HELVETICA + "/Encoding/WinAnsiEncoding", "(Caf\xe9\xa0\x80 \x95)", False),
        ("/Subtype/Type1/BaseFont/Symbol", "(abc)", False),
        ("/Subtype/Type1/BaseFont/ZapfDingbats", "(abc)", False),
        ("/Subtype/TrueType/BaseFont/Garamond/Encoding/WinAnsiEncoding", "(Caf\xe9)", False),
        (
            "/Subtype/Type3/FontBBox[0 0 1 1]/FontMatrix[1 0 0 1 0 0]/CharProcs<</a 6 0 R>>"
            "/Encoding<</Differences[97/a]>>/FirstChar 97/LastChar 97/Widths[1]",
            "(aaa)",
            False,
        ),
        ("/Subtype/Type1/BaseFont/Webdings-Absent/FontDescriptor<</Flags 4>>", "(abc)", True),
        (composite_font("Identity-H", "Identity"), "<005000510052>", True),
        (HELVETICA + "/Encoding<</Differences[1/uni0915]>>", f"({'a' * 501}\1{'a' * 500})", True),
    ],
    ids=["standard", "symbol", "dingbats", "latin", "type3", "pictures", "glyph-ids", "one-glyph"],
)
def test_only_lost_or_wrong_glyphs_flag_a_page(tmp_path, font, shown, missing):
    glyph = stream("1 0 d0 0 0 1 1 re f")
    (page,) = read(write_pdf(tmp_path, text(f"{shown} Tj"), font, more=[glyph]))
    assert page.flags == (("missing_fonts",) if missing else ())


def test_japanese_without_its_font_is_either_drawn_or_flagged(tmp_path):
    font = composite_font("90ms-RKSJ-H", "Japan1")
    (page,) = read(write_pdf(tmp_path, text("<82A082A282A4> Tj"), font))
    assert page.text == "あいう"
    assert page.flags == (("missing_fonts",) if (page.pixels == 255).all() else ())


def test_awkward_files_look_as_they_do_in_a_viewer(shared):
    folder = shared / "awkward-inputs"
    for name, expected in json.loads((folder / "expected.json").read_text()).items():
        if "reject" in expected:
            assert rejection(folder / name).reason == expected["reject"]
            continue
        pages = read(folder / name)
        aspects = [page.pixels.shape[1] / page.pixels.shape[0] for page in pages]
        assert aspects == pytest.approx(expected["aspect"], rel=0.02), name
        assert expected.get("text_contains", "") in pages[0].text
        if "luma3x3" in expected:
            luma = Image.fromarray(grey(pages[0].pixels)).resize((3, 3), Image.Resampling.BOX)
            assert np.abs(np.asarray(luma) - np.array(expected["luma3x3"])).max() <= 3, name
