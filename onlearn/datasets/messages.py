"""Generates mail: word salads in which spam and ham lean towards different words."""

from random import Random

_SHARED = """
    the a to and of you your for is this we with today please now new here our it will be on time have about
    week order account more soon thanks see all from can
"""
_LEANING = {
    "ham": """
        meeting agenda minutes lunch draft review budget invoice train holiday garden recipe photos weekend
        report deadline patch release server backup lecture homework concert tickets birthday dinner parcel
        plumber dentist library timetable rehearsal proposal slides printer kitchen bicycle museum notes trip
    """,
    "spam": """
        winner prize lottery cash bonus casino pills cheap discount offer urgent claim million inheritance
        transfer crypto profit guaranteed miracle slim replica watches loan approved exclusive limited click
        unsubscribe jackpot voucher verify suspended reward investment secret singles bargain free rich deal
    """,
}
_SENDERS = ["ana", "bo", "chidi", "dana", "emre", "info", "news", "office"]


def message(random: Random) -> tuple[bytes, str]:
    label, other = random.sample(list(_LEANING), 2)
    pools = [_SHARED.split(), _LEANING[label].split(), _LEANING[other].split()]

    def words(count: int) -> str:
        return " ".join(random.choice(pool) for pool in random.choices(pools, [65, 28, 7], k=count))

    lines = [
        f"From: {random.choice(_SENDERS)}@example.org",
        "To: you@example.com",
        f"Subject: {words(4).capitalize()}",
        "",
        *(words(9) for _ in range(random.randint(2, 5))),
    ]
    return "\r\n".join(lines).encode(), label
