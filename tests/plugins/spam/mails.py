"""Generated mail: two labels whose words and senders overlap, and a newsletter that is like neither."""

import random
from string import ascii_lowercase


def _vocabulary(seed, size):
    rng = random.Random(seed)
    return ["".join(rng.choices(ascii_lowercase, k=rng.randint(3, 8))) for _ in range(size)]


_COMMON, _NEWS = _vocabulary(0, 300), _vocabulary(1, 2000)
_OWN = {"spam": ["pills"] * 20 + _vocabulary(2, 200), "ham": ["agenda"] * 20 + _vocabulary(3, 200)}


def _message(rng, sender, subject, body):
    return (
        f"Received: from {sender.partition('@')[2]} by example.org\nFrom: <{sender}>\nTo: all@example.org\n"
        f"Message-ID: <{rng.getrandbits(64):x}>\nSubject: {subject}\n\n{body}\n"
    ).encode()


def mail(label, seed):
    rng = random.Random(f"{label} {seed}")
    words = rng.choices(_COMMON, k=40) + rng.choices(_OWN[label], k=20)
    rng.shuffle(words)
    sender = f"{rng.choice(_OWN[label][20:])}@{rng.choice(_COMMON[:20])}.example"
    return _message(rng, sender, " ".join(words[:4]), " ".join(words[4:]))


def lessons(count, start=0):
    labels = ["ham", "spam"] * (count // 2)
    return [mail(label, seed) for seed, label in enumerate(labels, start)], labels


def newsletter(issue, sender="news@garden.example"):
    rng = random.Random(issue)
    body = " ".join(rng.choices(_NEWS, k=60) + rng.choices(_COMMON, k=40))
    return _message(
        rng, sender, f"Garden Weekly {issue}", f"{body}\nYou get this as a reader of Garden Weekly"
    )
