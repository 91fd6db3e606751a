"""Strategies that damage valid bytes."""

from hypothesis import strategies as st

_PATCHES = st.binary(min_size=1, max_size=4) | st.sampled_from(
    [b"\xff\xff\xff\x7f", b"\xff" * 8, b"\0" * 4, b"99999999", b"-1", b'"', b"\n", b"<"]
)


@st.composite
def damaged(draw, content):
    content = bytearray(content)
    places = draw(st.randoms(use_true_random=True))
    for how in draw(st.lists(st.sampled_from("ooooicd"), min_size=1, max_size=3)):
        at, patch = places.randrange(len(content) + 1), draw(_PATCHES)
        match how:
            case "o":  # overwritten
                content[at : at + len(patch)] = patch
            case "i":  # inserted
                content[at:at] = patch
            case "c":  # cut short
                del content[at:]
            case "d":  # deleted
                del content[at : at + len(patch)]
    return bytes(content)
