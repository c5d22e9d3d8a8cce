from tools import rule_reference


def test_the_rule_reference_is_current():
    assert rule_reference.PAGE.read_text() == rule_reference.render(), "run `make docs`"
