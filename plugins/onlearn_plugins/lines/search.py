"""Finds the likeliest texts for the network's output: a prefix beam search (Hannun and others, 2014).

The beam after each row is kept, so that the search can go on from any row when later ones change.
"""

from typing import NamedTuple

import numpy as np

from onlearn.sdk import Floats, Integers, kernel
from onlearn_plugins.lines.automata import Automaton
from onlearn_plugins.lines.ctc import NEVER, log_sum
from onlearn_plugins.lines.frames import Singles
from onlearn_plugins.lines.language import CONTEXT, SPACE, Tables, evidence

BEAM = 24
# Texts this far behind the best are dropped, and characters this unlikely are not tried.
_MARGIN, _LEAST_LIKELY = 9.0, -8.0
_MOST_TRIED = 16
# About the most that the language says for a character.
_MOST_EVIDENCE = 1.0
# The columns of a prefix, which is a node of a tree of texts. Row 0 is the empty one.
PARENT, CHARACTER, _STATE, _CHILD, _SIBLING, _SLOT, _BEFORE = range(7)
# The columns of an entry in the beam: its prefix, its chances of ending in a blank and in its last character,
# the entry of the row before from which it got most, and how much. Its prefix is -1 past the last.
PREFIX, _IN_BLANK, _IN_CHARACTER, SOURCE, _MOST = range(5)


class Scoring(NamedTuple):
    language: Tables
    # The language's symbol for each of the network's characters.
    symbols: Integers
    # A character adds `weight` times its evidence in the language, and `bonus`.
    weight: float
    bonus: float


class Tree(NamedTuple):
    prefixes: Integers
    # What the language adds to each, and how many there are.
    scores: Floats
    size: Integers


def new_tree(before: Integers) -> Tree:
    tree = Tree(np.zeros((1024, _BEFORE + CONTEXT), np.int64), np.zeros(1024), np.ones(1, np.int64))
    tree.prefixes[0, _BEFORE : _BEFORE + min(len(before), CONTEXT)] = before[::-1][:CONTEXT]
    return tree


def new_beams(rows: int) -> Floats:
    beams = np.empty((rows + 1, BEAM + 1, 5))
    beams[0, :2] = (0, 0, NEVER, 0, 0), (-1, 0, 0, 0, 0)
    return beams


@kernel
def search(
    rows: Singles, first: int, beams: Floats, tree: Tree, scoring: Scoring, allowed: Automaton
) -> Tree:
    """Fills `beams` after row `first`. An automaton with no states allows everything."""
    ahead = _best_ahead(rows, allowed)
    entries, tried = np.empty((BEAM * (_MOST_TRIED + 1), 5)), np.empty((_MOST_TRIED, 2), np.int64)
    ranks, worths = np.empty(len(entries)), np.empty(_MOST_TRIED)
    most_added = scoring.bonus + scoring.weight * _MOST_EVIDENCE
    for row in range(first, len(rows)):
        if tree.size[0] + len(entries) > len(tree.scores):
            tree = _grown(tree)
        prefixes, chances, count, best = tree.prefixes, rows[row], 0, NEVER
        options = 0 if len(ahead) else _likely(chances, tried, worths)
        for source in range(BEAM):
            prefix, in_blank, in_character = (
                int(beams[row, source, PREFIX]),
                beams[row, source, 1],
                beams[row, source, 2],
            )
            if prefix < 0:
                break
            total, last = log_sum(in_blank, in_character), prefixes[prefix, CHARACTER]
            count = _credit(entries, count, prefixes, prefix, _IN_BLANK, total + chances[0], source)
            if last:
                count = _credit(
                    entries, count, prefixes, prefix, _IN_CHARACTER, in_character + chances[last], source
                )
            if len(ahead):
                options = _permitted(
                    chances, allowed, prefixes[prefix, _STATE], ahead[row + 1], tried, worths
                )
            else:
                best = max(best, tree.scores[prefix] + max(total + chances[0], in_character + chances[last]))
            for option in range(options):
                character = tried[option, 0]
                chance = (in_blank if character == last else total) + chances[character]
                if len(ahead) or chance + tree.scores[prefix] + most_added > best - _MARGIN:
                    child = _extended(tree, scoring, prefix, character, tried[option, 1])
                    count = _credit(entries, count, prefixes, child, _IN_CHARACTER, chance, source)
                    best = max(best, chance + tree.scores[child])
        for at in range(count):
            prefix = int(entries[at, PREFIX])
            prefixes[prefix, _SLOT] = 0
            ranks[at] = tree.scores[prefix] + _promise(entries[at], prefixes[prefix], rows, row + 1, ahead)
        _keep_best(entries, ranks[:count], beams[row + 1], _MARGIN * (3 if len(ahead) else 1))
    return tree


@kernel
def _grown(tree: Tree) -> Tree:
    prefixes = np.concatenate((tree.prefixes, np.zeros_like(tree.prefixes)))
    return Tree(prefixes, np.concatenate((tree.scores, np.zeros_like(tree.scores))), tree.size)


@kernel
def _likely(chances: Singles, tried: Integers, worths: Floats) -> int:
    count = 0
    for character in range(1, len(chances)):
        if chances[character] > _LEAST_LIKELY:
            count = _offer(tried, worths, count, character, 0, chances[character])
    return count


@kernel
def _permitted(
    chances: Singles, allowed: Automaton, state: int, ahead: Singles, tried: Integers, worths: Floats
) -> int:
    count = 0
    for move in range(allowed.starts[state], allowed.starts[state + 1]):
        character, to = allowed.characters[move], allowed.targets[move]
        if ahead[to] > NEVER / 2:
            count = _offer(
                tried, worths, count, character, to, chances[character] + max(ahead[to], ahead[state] - 20)
            )
    return count


@kernel
def _offer(tried: Integers, worths: Floats, count: int, character: int, state: int, worth: float) -> int:
    """Once the list is full, a character takes the place of the worst."""
    place = count if count < _MOST_TRIED else worths.argmin()
    if place == count or worth > worths[place]:
        tried[place, 0], tried[place, 1], worths[place] = character, state, worth
    return min(count + 1, _MOST_TRIED)


@kernel
def _credit(
    entries: Floats, count: int, prefixes: Integers, prefix: int, column: int, chance: float, source: int
) -> int:
    if not prefixes[prefix, _SLOT]:
        entries[count, PREFIX], entries[count, 1], entries[count, 2], entries[count, _MOST] = (
            prefix,
            NEVER,
            NEVER,
            -np.inf,
        )
        count += 1
        prefixes[prefix, _SLOT] = count
    slot = prefixes[prefix, _SLOT] - 1
    entries[slot, column] = log_sum(entries[slot, column], chance)
    if chance > entries[slot, _MOST]:
        entries[slot, SOURCE], entries[slot, _MOST] = source, chance
    return count


@kernel
def _extended(tree: Tree, scoring: Scoring, parent: int, character: int, state: int) -> int:
    prefixes = tree.prefixes
    child = prefixes[parent, _CHILD]
    while child and prefixes[child, CHARACTER] != character:
        child = prefixes[child, _SIBLING]
    if not child:
        child, symbol = tree.size[0], scoring.symbols[character]
        tree.size[0] += 1
        prefixes[child, PARENT], prefixes[child, CHARACTER], prefixes[child, _STATE] = (
            parent,
            character,
            state,
        )
        prefixes[child, _SIBLING], prefixes[parent, _CHILD] = prefixes[parent, _CHILD], child
        prefixes[child, _BEFORE] = symbol
        for back in range(1, CONTEXT):
            prefixes[child, _BEFORE + back] = prefixes[parent, _BEFORE + back - 1]
        chance = evidence(scoring.language, prefixes[parent, _BEFORE:], symbol)
        # No text begins with a space, or has two together.
        is_stray = symbol == SPACE and (parent == 0 or prefixes[parent, _BEFORE] == SPACE)
        tree.scores[child] = tree.scores[parent] + (
            -30 if is_stray else scoring.weight * chance + scoring.bonus
        )
    return int(child)


@kernel
def _best_ahead(rows: Singles, allowed: Automaton) -> Singles:
    """For each row and state, about the best chance of reading the rest as the end of an allowed text."""
    states = len(allowed.accepts)
    ahead = np.full((len(rows) + 1 if states else 0, states), NEVER, np.float32)
    if states:
        ahead[-1][allowed.accepts] = 0
        within = ahead[-1][allowed.targets]
        for row in range(len(rows) - 1, -1, -1):
            for state in range(states):
                ahead[row, state] = rows[row, 0] + ahead[row + 1, state]
                for move in range(allowed.starts[state], allowed.starts[state + 1]):
                    within[move] += rows[row, allowed.characters[move]]
                    ahead[row, state] = max(ahead[row, state], within[move])
            for move in range(len(within)):
                within[move] = max(within[move], ahead[row, allowed.targets[move]])
    return ahead


@kernel
def _promise(entry: Floats, prefix: Integers, rows: Singles, row: int, ahead: Singles) -> float:
    """An entry's chance so far, with the best that it can come to if only some texts are allowed."""
    if not len(ahead):
        return log_sum(entry[_IN_BLANK], entry[_IN_CHARACTER])
    state, held = prefix[_STATE], entry[_IN_CHARACTER]
    best: float = log_sum(entry[_IN_BLANK], held) + ahead[row, state]
    for later in range(row, min(row + 4, len(rows))):
        held += rows[later, prefix[CHARACTER]]
        best = max(best, held + ahead[later + 1, state])
    return best


@kernel
def _keep_best(entries: Floats, ranks: Floats, beam: Floats, margin: float) -> None:
    """Best first."""
    least, kept = max(ranks.max() - margin, NEVER / 2) if len(ranks) else 0.0, 0
    order = np.empty(BEAM + 1, np.int64)
    for at, rank in enumerate(ranks):
        if rank > least:
            place = kept
            while place and ranks[order[place - 1]] < rank:
                order[place] = order[place - 1]
                place -= 1
            order[place], kept = at, min(kept + 1, BEAM)
    for at in range(kept):
        for column in range(5):
            beam[at, column] = entries[order[at], column]
    beam[kept, PREFIX] = -1


@kernel
def final_scores(beam: Floats, tree: Tree, scoring: Scoring) -> Floats:
    """Of the last beam's texts. The end of the line is the end of a word."""
    scores = np.empty(int((beam[:, PREFIX] < 0).argmax()))
    for at in range(len(scores)):
        prefix = int(beam[at, PREFIX])
        before = tree.prefixes[prefix, _BEFORE:]
        end = (
            -30
            if prefix and before[0] == SPACE
            else scoring.weight * evidence(scoring.language, before, SPACE)
        )
        scores[at] = log_sum(beam[at, _IN_BLANK], beam[at, _IN_CHARACTER]) + tree.scores[prefix] + end
    return scores


@kernel
def traced(beams: Floats, entry: int, tree: Tree) -> tuple[Integers, Integers]:
    """The characters of an entry in the last beam, and the row at which each was read."""
    found, count = np.empty((2, len(beams)), np.int64), len(beams)
    for row in range(len(beams) - 1, 0, -1):
        prefix, entry = int(beams[row, entry, PREFIX]), int(beams[row, entry, SOURCE])
        if prefix != beams[row - 1, entry, PREFIX]:
            count -= 1
            found[0, count], found[1, count] = tree.prefixes[prefix, CHARACTER], row - 1
    return found[0, count:], found[1, count:]
