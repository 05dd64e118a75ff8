from base64 import b64decode
from dataclasses import replace

from lxml import etree

from pagemill.engine.images import decode


def sources(tasks, route=None):
    return [t["data"]["source"][:-4] for t in tasks if route in (None, t["data"]["route"])]


def test_a_task_has_the_image_the_blocks_the_doubts_and_the_rivals(desk):
    desk.add("a")
    (task,) = desk.export()
    assert decode(b64decode(task["data"]["image"].partition(",")[2])).shape == (500, 800, 3)
    results = task["predictions"][0]["result"]
    (marked,) = (each for each in results if each["from_name"] == "doubt")
    assert [marked["value"][key] for key in ("x", "y", "width", "height")] == [12.5, 24, 75, 16]
    assert f"[20] text: {desk.blocks[1].text}" in task["data"]["readings"]
    assert task["data"]["readings"].endswith("second ──\ntext: Fees fell by a third")

    config = etree.parse(desk.out / "config.xml")
    assert {each["from_name"] for each in results} <= set(config.xpath("//@name"))
    shown = {e.get("value"): e.tag for e in config.xpath("//*[starts-with(@value, '$')]")}
    assert shown == {"$image": "Image", "$task": "Text", "$readings": "Text"}


def test_the_cap_keeps_the_most_valuable_pages_of_different_families(desk):
    def sized(length):
        return (desk.blocks[0], replace(desk.blocks[1], text="x" * length))

    for id, length, family in [("s", 10, "f"), ("m", 50, "g"), ("xl", 900, "h"), ("l", 500, "h")]:
        desk.add(id, blocks=sized(length), family=family)
    desk.add("unread", "withhold", blocks=())
    assert sources(desk.export("--limit", 2)) == ["xl", "m"]
    assert desk.summary["left"] == 3
    assert sources(desk.export()) == ["xl", "m", "s", "unread", "l"]


def test_the_audit_is_seeded_and_decided_pages_stay_home(desk):
    for number in range(12):
        desk.add(f"ok{number}", "accept")
    desk.add("a")
    desk.add("b", "withhold")
    tasks = desk.export("--limit", 5, "--audit", 3)
    assert len(sources(tasks, "audit")) == 3 and len(tasks) == 5
    assert desk.export("--limit", 5, "--audit", 3) == tasks
    assert sources(desk.export("--limit", 5, "--audit", 3, "--seed", 1)) != sources(tasks)
    desk.load(*map(desk.answer, tasks[:4]))
    assert set(sources(desk.export("--audit", 50))) & set(sources(tasks)) == {*sources(tasks[4:])}
    assert desk.export("--new") == [] and desk.summary["tasks"] == 0


def test_images_can_be_served_apart(desk):
    desk.add("a")
    (task,) = desk.export("--image-url", "/data/local-files/?d=batch/images/")
    assert task["data"]["image"] == "/data/local-files/?d=batch/images/a.png"
    assert (desk.out / "images/a.png").is_file()


def test_mistakes_get_their_fix(desk):
    assert "--until vote" in desk.run("export", "--out", desk.folder / "x")
    desk.add("a")
    assert "not empty" in desk.run("export", "--out", desk.folder)
    assert "--limit" in desk.run("export", "--out", desk.folder / "x", "--audit", 101)
