from tools import kind_reference


def test_the_read_role_in_the_docs_is_current():
    assert kind_reference.PAGE.read_text() == kind_reference.render(), "run `make docs`"
