import random

from agentgen import yaml_read, yaml_write

PIECES = [*"aZ1_,./ -:#'\"é\n", "no", "true", "---", "word ", "\U0001d4b3", "k" * 70]


def texts(count):
    rng = random.Random(11)
    return ["".join(rng.choices(PIECES, k=rng.randrange(1, 4))) for _ in range(count)]


def test_a_plain_line_is_just_what_the_emitter_would_write(monkeypatch):
    words = texts(6000)
    pairs = [{key: value} for key, value in zip(words[::2], words[1::2], strict=True)]
    quick = [yaml_write.dump(pair) for pair in pairs]
    monkeypatch.setattr(yaml_write, "_is_plain", lambda text: False)
    assert quick == [yaml_write.dump(pair) for pair in pairs]
    assert [yaml_read.read_fields(text, 1) for text in quick] == pairs


def test_equal_values_of_different_types_stay_apart():
    fields = {"a": 1, "b": True, "c": 1.0, "d": 0, "e": False}
    assert yaml_write.dump(fields) == "a: 1\nb: true\nc: 1.0\nd: 0\ne: false\n"
