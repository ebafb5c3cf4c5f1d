from hypothesis import given, settings
from hypothesis import strategies as st

from onlearn.protocol.limits import ONCE_WINDOW
from onlearn.store.receipts import Receipt

NUMBERS = st.integers(1, 30) | st.integers(ONCE_WINDOW - 15, ONCE_WINDOW + 30) | st.just(2**63 - 1)


@settings(derandomize=True, deadline=None)
@given(st.lists(NUMBERS, max_size=30), NUMBERS)
def test_a_receipt_is_the_set_of_its_latest_numbers(applied, asked):
    receipt = Receipt(client=1)
    for number in applied:
        receipt = receipt.including(number, commit=0)
    expected = (
        "too_old"
        if max(applied, default=0) - asked >= ONCE_WINDOW
        else "applied"
        if asked in applied
        else "new"
    )
    assert receipt.verdict(asked) == expected
