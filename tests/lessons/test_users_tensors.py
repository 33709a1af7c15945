"""The operator lessons, run on a user's tensors and a device's dumps, as a user's CI runs them."""

import numpy as np
import pytest

import ascendviz as av
from ascendviz.workbook import lessons

pytestmark = pytest.mark.lessons


def as_npz(arrays, place):
    np.savez(path := place.with_suffix(".npz"), **arrays)
    return str(path)


def as_npy_folder(arrays, place):
    place.mkdir()
    for name, array in arrays.items():
        np.save(place / f"{name}.npy", array)
    return str(place)


def as_bin_folder(arrays, place):
    place.mkdir()
    for name, array in arrays.items():
        array.tofile(place / f"{name}.bin")
    return str(place)


def as_dictionary(arrays, place):
    """Raw dumps with their types and shapes, and settings as they are."""
    dumps = {name: array for name, array in arrays.items() if isinstance(array, np.ndarray)}
    as_bin_folder(dumps, place)
    return arrays | {
        name: {"path": str(place / f"{name}.bin"), "dtype": a.dtype.name, "shape": list(a.shape)}
        for name, a in dumps.items()
    }


def example(lesson, **changes):
    """The inputs of a case that is no preset, and its right outputs."""
    op = getattr(av.ops, lesson[3:])
    case = op.example("tiny", seed=5, **changes)
    outputs = op.reference(**case)._asdict()
    outputs |= {f"padded{b}": array for b, array in enumerate(outputs.pop("padded", []))}
    return (
        {name: value for name, value in case.items() if value is not None},
        {name: array for name, array in outputs.items() if isinstance(array, np.ndarray)},
    )


def execute(lesson, saved, **parameters):
    lessons.execute(lessons.find(lesson), saved, parameters, static=False)


def shown(saved):
    """All the text that an executed notebook shows, the titles of its pictures included."""
    outputs = [output for cell in lessons.read(saved).cells for output in cell.get("outputs", [])]
    return "\n".join(o.get("text") or o.get("data", {}).get("text/plain", "") for o in outputs)


CASES = {
    "04_worker_combine": (
        {"batch": 3, "hidden": 70, "dtype": "bfloat16"},
        (as_npz, as_bin_folder),
        ["BS = 3, K = 2, H = 70, bfloat16", "<picture: y is written by 3 cores>"],
    ),
    "06_batch_padding": (
        {"shapes": [(7, 20), (0, 3)], "layout": "Zn"},
        (as_npy_folder, as_npz),
        ["2 frames of 20 × 28, to Zn", "<picture: 1 task on 48 cores"],
    ),
    # The last three are each too large to run whole, by one of the lesson's rules.
    "09_online_max_sum": (
        {"m": 2100, "k": 8, "n": 2000, "dtype": "bfloat16", "return_logits": False},
        (as_dictionary, as_npy_folder),
        ["m = 2,100, k = 8, n = 2,000", "a slice: 256 tokens and 1,024 words"],
    ),
    "10_floyd_attention": (
        {"heads": 17, "masked": 0.2},
        (as_npz, as_dictionary),
        ["= (1, 17, 16, 128, 128, 32)", "a slice of shape (1, 1, 16, 128, 128, 32)"],
    ),
    "11_block_select": (
        {"layout": "TND", "heads": 9, "q_lengths": [70, 150], "kv_lengths": [64, 300]},
        (as_npy_folder, as_bin_folder),
        ["mask (2, 9, 3, 5)", "a slice: mask (1, 1, 3, 5)"],
    ),
}


@pytest.mark.parametrize("lesson", CASES)
def test_a_lesson_is_about_the_users_tensors_and_passes_right_dumps(lesson, tmp_path):
    changes, (save_inputs, save_outputs), expected = CASES[lesson]
    case, outputs = example(lesson, **changes)
    execute(
        lesson,
        saved := tmp_path / "run.ipynb",
        inputs=save_inputs(case, tmp_path / "inputs"),
        device_outputs=save_outputs(outputs, tmp_path / "outputs"),
    )
    text = shown(saved)
    for words in [*expected, *(f"{name} agrees exactly." for name in outputs)]:
        assert words in text


def test_a_wrong_dump_fails_the_lesson_after_showing_its_pattern(tmp_path):
    lesson = "04_worker_combine"
    case, outputs = example(lesson, batch=4, hidden=64)
    outputs["y"][2] += 1  # each token has a core of its own
    with pytest.raises(lessons.LessonError, match=r"(?s)VerificationError.*core 2"):
        execute(
            lesson,
            saved := tmp_path / "run.ipynb",
            inputs=as_npz(case, tmp_path / "inputs"),
            device_outputs=as_bin_folder(outputs, tmp_path / "outputs"),
        )
    text = shown(saved)
    assert "y is wrong. The pattern: one core." in text
    assert "<picture: y: 64 of 256 elements are wrong (one core)>" in text
