"""The classic tables: weather (Quinlan, 1986) and contact lenses (Cendrowska, 1987)."""

from itertools import product

from onlearn.sdk import Names, Records
from onlearn.sdk._pipeline.hashing import record_words
from tests.sdk.teaching import Model

_WEATHER = {
    "outlook": ("ssorrrossrsoor", {"s": "sunny", "o": "overcast", "r": "rainy"}),
    "temperature": ("hhhmcccmcmmmhm", {"h": "hot", "m": "mild", "c": "cool"}),
    "humidity": ("hhhhnnnhnnnhnh", {"h": "high", "n": "normal"}),
    "windy": ("ftfffttfffttft", {"f": "false", "t": "true"}),
}
WEATHER = [{name: words[days[day]] for name, (days, words) in _WEATHER.items()} for day in range(14)]
PLAY = [{"y": "yes", "n": "no"}[day] for day in "nnyyynynyyyyyn"]
DEGREES = [85, 80, 83, 70, 68, 65, 64, 72, 69, 75, 75, 72, 81, 71]
HUMIDITY = [85, 90, 86, 96, 80, 70, 65, 95, 70, 80, 70, 90, 75, 91]

_EYES = {
    "age": ("young", "pre-presbyopic", "presbyopic"),
    "prescription": ("myope", "hypermetrope"),
    "astigmatism": ("no", "yes"),
    "tears": ("reduced", "normal"),
}
EYES = [dict(zip(_EYES, values, strict=True)) for values in product(*_EYES.values())]
LENSES = [{"-": "none", "s": "soft", "h": "hard"}[eye] for eye in "-s-h-s-h-s-h-s-----h-s--"]


class Fitted:
    """A learner that has been fitted to records, with the names that a daemon would lend it."""

    def __init__(self, plugin, rows, labels, weights=1.0, **settings):
        self.model, self.labels = Model(plugin, Records, **settings), list(dict.fromkeys(labels))
        self.model.learner.label_names = self.labels
        self.model.learn(Records(rows), [self.labels.index(label) for label in labels], weights)
        self.model.learner.fit()
        self.text, self.data = self.model.learner.inspect(Names(record_words(Records(rows))))

    def predict(self, rows):
        return [self.labels[number] for number in self.model.predict(Records(rows))]

    def chance(self, row, label):
        return self.model.score(Records([row]))[0, self.labels.index(label)]

    def explain(self, row, label):
        one = Records([row])
        return self.model.learner.explain(one, 0, self.labels.index(label), Names(record_words(one)))
