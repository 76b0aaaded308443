import av
import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageOps

from surgscribe.core.scene import WHOLE_FRAME, Box, Instrument
from surgscribe.datasets.synthetic_film import draw
from surgscribe.video.endoscope import FieldOfView, find_field_of_view, refined
from tests.video.layouts import LAYOUTS, H, W, recorded, room


def tissue(seed, radius=None, light=1.0):
    """Mottled red, seen through a lens of this radius."""
    random = np.random.default_rng(seed)
    noise = (random.normal(0, 0.3 / size**0.5, (size, 2 * size)) for size in (4, 16, 64))
    shade = 1 + sum(np.asarray(Image.fromarray(part.astype("f")).resize((W, H))) for part in noise)
    if radius:
        shade *= np.hypot(*np.ogrid[-H / 2 : H / 2, -W / 2 : W / 2]) < radius
    return Image.fromarray((light * shade[..., None] * (160, 80, 70)).clip(0, 255).astype("u1"))


def circle(radius):
    return Box(0.5 - radius / W, 0.5 - radius / H, 0.5 + radius / W, 0.5 + radius / H).clipped()


def shown(view, frame, box):
    return (
        np.asarray(view.mask(Image.new("L", frame.size, 255)).crop(np.array(box).tolist())).mean()
        / 255
    )


def difference(first, second):
    return np.abs(np.asarray(first.resize((64, 36)), int) - second.resize((64, 36))).mean()


@pytest.mark.parametrize("radius", [None, 330])
@pytest.mark.parametrize("name", [name for name in LAYOUTS if name not in ("inset", "lettering")])
def test_every_layout_gives_the_plain_picture(name, radius):
    picture = tissue(0, radius)
    frame, _, private = LAYOUTS[name](picture, 1)
    view, plain = find_field_of_view([recorded(frame)]), find_field_of_view([picture])
    assert view.is_plain == (name == "plain")
    assert difference(view.crop(frame, (224, 224)), plain.crop(picture, (224, 224))) < 4
    assert difference(view.as_plain(frame), picture) < 4
    assert not private or shown(view, frame, private) < 0.01
    assert refined(view, recorded(LAYOUTS[name](tissue(1, radius), 1)[0])) is view


@pytest.mark.parametrize("radius", [None, 330])
@pytest.mark.parametrize("seed", range(7))
def test_an_inset_is_masked_whether_it_stays_or_comes_for_one_frame(seed, radius):
    plain = find_field_of_view([tissue(9, radius)])
    frame, _, private = LAYOUTS["inset"](tissue(seed, radius), seed)
    for view in (find_field_of_view([recorded(frame)]), refined(plain, recorded(frame))):
        assert not view.is_plain
        assert view.key != plain.key
        assert shown(view, frame, private) == 0
        assert shown(view, frame, (300, 0, 550, H)) > 0.98
        assert view.box.iou(plain.box) > 0.96


def test_a_recording_keeps_its_inset_through_blank_frames_and_frames_of_the_room():
    made = [LAYOUTS["inset"](tissue(seed, 330), 1) for seed in range(5)]
    others = [Image.new("RGB", (W, H))] * 6 + [room(0).resize((W, H))]
    view = find_field_of_view(others + [frame for frame, *_ in made])
    assert view.box.iou(circle(330)) > 0.97
    for frame in (others[0], others[-1], tissue(0)):
        assert shown(refined(view, frame), frame, made[0][2]) == 0


def test_lettering_outside_the_circle_is_masked():
    frame, _, private = LAYOUTS["lettering"](tissue(0, 330))
    assert shown(find_field_of_view([recorded(frame)]), frame, private) == 0


def test_a_window_among_others():
    frame = ImageOps.grayscale(room(3)).convert("RGB").resize((1280, 720))
    frame.paste(tissue(0).resize((700, 400)), (40, 160))
    view = find_field_of_view([recorded(frame)])
    assert view.box.iou(Box(40 / 1280, 160 / 720, 740 / 1280, 560 / 720)) > 0.9


@pytest.mark.parametrize("radius", [200, 300, 420])
@pytest.mark.parametrize("light", [0.2, 1.4])
def test_the_box_is_the_circles_in_any_light(radius, light):
    picture = tissue(0, radius, light)
    picture.paste("black", mask=Image.fromarray(np.tri(H, W, -120, bool)))  # a deep shadow
    view = find_field_of_view([recorded(picture)])
    assert view.box.iou(circle(radius)) > 0.94
    assert view.as_plain(picture) is picture


@pytest.mark.parametrize(("before", "after"), [(260, 380), (380, 260), (None, 300), (300, None)])
def test_the_view_follows_a_zoom(before, after):
    view = refined(find_field_of_view([tissue(0, before)]), tissue(1, after))
    assert view.box.iou(circle(after) if after else WHOLE_FRAME) > 0.96
    assert view.is_plain


def test_the_view_follows_a_panel_that_comes_and_goes():
    panelled, _, private = LAYOUTS["room panel"](tissue(0), 1)
    whole = tissue(1).resize(panelled.size)
    assert shown(refined(find_field_of_view([whole]), panelled), panelled, private) < 0.01
    assert refined(find_field_of_view([panelled]), whole).box == WHOLE_FRAME


@pytest.mark.parametrize("radius", [None, 330])
@pytest.mark.parametrize(
    ("box", "colour"),
    [
        ((0, 150, W, 200), "grey"),  # a level shaft right across
        ((500, 0, 550, H), "#202020"),  # an upright one
        ((480, 300, W, 350), "silver"),  # one that ends
        ((330, 150, 520, 300), "white"),  # gauze
    ],
)
def test_straight_things_in_the_body_are_kept(box, colour, radius):
    picture, lens = tissue(0), tissue(0, radius).convert("L").point(lambda v: 255 * (v == 0))
    ImageDraw.Draw(picture).rectangle(box, colour)
    picture.paste("black", mask=lens)
    view = find_field_of_view([recorded(picture)])
    assert view.is_plain
    assert difference(view.mask(picture), picture) < 0.5


@pytest.mark.parametrize("turn", [ImageOps.mirror, ImageOps.flip])
def test_symmetric_anatomy_is_no_stereo_pair(turn):
    picture, half = tissue(0), (0, 0, W // 2, H) if turn is ImageOps.mirror else (0, 0, W, H // 2)
    picture.paste(turn(picture).crop(half))
    assert find_field_of_view([picture]) == FieldOfView()


def test_drawings_patterns_and_noise_are_whole():
    tools = [
        Instrument("hook", Box(0.6, 0.1, 0.8, 0.3)),
        Instrument("clipper", Box(0.1, 0.7, 0.3, 0.9)),
    ]
    frames = list(draw([tools, tools[:1], "bars", "black"], seed=0))
    noise = Image.fromarray(np.random.default_rng(0).integers(0, 256, (90, 160, 3), np.uint8))
    others = [noise, noise.convert("L"), noise.resize((3, 2)), Image.new("RGB", (96, 64), "red")]
    assert find_field_of_view(frames) == find_field_of_view([]) == (whole := FieldOfView())
    for frame in frames + others:
        assert find_field_of_view([frame]) == whole
        assert refined(whole, frame) is whole


@pytest.mark.parametrize("name", ["plain", "portrait", "inset", "half side-by-side"])
def test_a_real_clip(real_data, name):
    with av.open(str(real_data / "clips/VID18_166.mp4")) as video:
        frames = zip(range(151), video.decode(video=0), strict=False)
        pictures = [frame.to_image() for number, frame in frames if number % 50 == 0]
    made = [LAYOUTS[name](picture, 6) for picture in pictures]
    view, plain = find_field_of_view([recorded(m[0]) for m in made]), find_field_of_view(pictures)
    for picture, (frame, _, private) in zip(pictures, made, strict=True):
        assert refined(view, recorded(frame)) is view
        assert not private or shown(view, frame, private) < 0.01
        ours, theirs = view.crop(frame, (224, 224)), plain.crop(picture, (224, 224))
        assert name == "inset" or difference(ours, theirs) < 4


def test_a_grey_frame_does_not_move_the_view_to_a_room_camera():
    view = find_field_of_view([LAYOUTS["room panel"](tissue(0), 5)[0]])
    outside = ImageOps.grayscale(tissue(1, light=0.15)).convert("RGB")
    ImageDraw.Draw(outside).rectangle((0, 0, 700, H), "white")
    frame, _, private = LAYOUTS["room panel"](outside, 5)
    assert shown(refined(view, frame), frame, private) < 0.01


def test_a_pale_picture_is_preferred_to_a_smaller_face():
    frame, _, private = LAYOUTS["room panel"](ImageOps.grayscale(tissue(0, 380)), 1)
    assert shown(find_field_of_view([recorded(frame)]), frame, private) < 0.01


def test_a_panel_beside_a_robots_picture(real_data):
    for folder in sorted((real_data / "endovis18_frames").iterdir()):
        frame, _, private = LAYOUTS["room panel"](Image.open(min(folder.rglob("*.jpg"))), 9)
        assert shown(find_field_of_view([recorded(frame)]), frame, private) < 0.02
