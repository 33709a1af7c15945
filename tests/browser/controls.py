"""Using a lesson's sliders, playgrounds, viewers and steppers, as a learner does."""

import re

from playwright.sync_api import expect

HASH_OF_IMAGE = """async image => {
    const bytes = await (await fetch(image.src)).arrayBuffer();
    return [...new Uint8Array(await crypto.subtle.digest("SHA-256", bytes))];
}"""
TOO_LARGE = "9" * 30
LIMITS = re.compile(r"from (-?[\d,]*\d) to (-?[\d,]*\d)(?:, in steps of ([\d,]*\d))?")


def move_viewer(viewer):
    canvas, status = viewer.locator("canvas"), viewer.get_by_role("status")
    expect(canvas).to_have_attribute("data-window", re.compile("."), timeout=60_000)
    whole = canvas.get_attribute("data-window")
    viewer.get_by_role("button", name="Zoom in").click()
    assert canvas.get_attribute("data-window") != whole
    canvas.press("0")
    assert canvas.get_attribute("data-window") == whole
    canvas.press("ArrowDown")
    expect(status).to_contain_text("µs, for")


def move_stepper(stepper):
    counter, words = stepper.locator(".controls output"), stepper.locator(".words")
    stepper.get_by_title("Last step").click()
    expect(counter).to_have_text(re.compile(r"step ([1-9]\d*) of \1$"))
    last = words.inner_text()
    stepper.locator("input").press("Home")
    expect(counter).to_contain_text("step 0 ")
    assert words.inner_text() != last
    stepper.page.keyboard.press("ArrowRight")
    expect(counter).to_contain_text("step 1 ")


class Slider:
    """A slider in JupyterLab. `frames` has the name and the hash of each stop's right picture."""

    def __init__(self, lab, output, frames):
        self.lab, self.output, self.frames = lab, output, frames
        self.image = output.locator(".widget-image")

    def picture(self):
        return bytes(self.image.evaluate(HASH_OF_IMAGE))

    def stops(self):
        """Goes to each stop, checks its picture, and yields its name."""
        for stop, (name, frame) in enumerate(self.frames.items()):
            self.output.locator(".noUi-handle").press("ArrowRight" if stop else "Home")
            expect(self.output.locator(".ascendviz-readout")).to_have_text(name, timeout=60_000)
            assert self.picture() == frame, f"at {name}"
            yield name

    def use(self):
        assert list(self.stops())
        expect(self.image).to_be_visible()
        expect(self.output.locator(".ascendviz-still")).to_be_hidden()


class Playground(Slider):
    """A slider with boxes. What a box allows is learnt from the page, as a learner learns it."""

    def __init__(self, lab, output, frames, names):
        super().__init__(lab, output, frames)
        self.boxes = {name: output.get_by_label(name, exact=True) for name in names}

    def values(self):
        return {name: box.input_value() for name, box in self.boxes.items()}

    def is_menu(self, name):
        return self.boxes[name].evaluate("box => box.tagName") == "SELECT"

    def enter(self, name, text):
        """Types or chooses a value, and returns the sentence that then shows, if any."""
        box = self.boxes[name]
        if box.input_value() != text:
            with self.lab.until_answered():
                if self.is_menu(name):
                    box.select_option(text)
                else:
                    box.press("ControlOrMeta+a")
                    box.page.keyboard.type(text)
                    box.press("Enter")
        sentence = "".join(self.output.get_by_role("alert").all_inner_texts())
        assert "could not be drawn" not in sentence, self.values()
        return sentence

    def other_values(self, name, example):
        """Allowed values for a box: those next to the example's, and then the two limits."""
        if self.is_menu(name):
            options = self.boxes[name].locator("option").all_text_contents()
            return [option for option in options if option != example]
        first, comma, rest = example.partition(",")
        sentence = self.enter(name, TOO_LARGE + comma + rest)
        assert sentence.startswith(name), sentence
        low, high, step = (int(n.replace(",", "")) for n in LIMITS.search(sentence).groups("1"))
        numbers = dict.fromkeys([int(first) + step, int(first) - step, low, high])
        return [f"{n}{comma}{rest}" for n in numbers if low <= n <= high and n != int(first)]

    def has_an_effect(self, name, example, frame):
        """Whether another value in one box gives another picture, or a sentence."""
        for text in self.other_values(name, example[name]):
            sentence = self.enter(name, text)
            assert not sentence.startswith(f'{name} is "'), sentence  # it must be understood
            if sentence or self.picture() != frame:
                return True
        return False

    def expect_example(self, example, frame):
        sentences = [self.enter(name, text) for name, text in example.items()]
        assert (sentences[-1], self.picture()) == ("", frame), example
        expect(self.image).to_have_css("opacity", "1")

    def use(self):
        examples = [(self.values(), self.frames[name]) for name in self.stops()]
        expect(self.output.locator("input, select")).to_have_count(len(self.boxes))
        self.expect_example(*examples[0])  # typed over the last example
        for name in self.boxes:
            for example, frame in examples:  # a box need not matter in every example
                self.expect_example(example, frame)
                if self.has_an_effect(name, example, frame):
                    break
            else:
                raise AssertionError(f"No value of {name} changes the picture.")
            if not self.is_menu(name):
                assert self.enter(name, "<b>ten").startswith(f'{name} is "<b>ten", but')
                expect(self.image).not_to_have_css("opacity", "1")
        self.expect_example(*examples[0])
        super().use()  # the slider still works
