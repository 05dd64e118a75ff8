import pytest

from pagemill.engine.errors import exit_status


def test_an_interrupt_inside_a_compiled_call_is_an_interrupt(capsys):
    def fail(cause):
        raise SystemError("returned a result with an exception set") from cause

    assert exit_status(lambda: fail(KeyboardInterrupt())) == 130
    assert capsys.readouterr().err == "pagemill: interrupted\n"
    with pytest.raises(SystemError):
        exit_status(lambda: fail(ValueError()))
