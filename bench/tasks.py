"""Search tasks whose right answers follow from the structure of public texts, with no judges.

Each task returns its documents, and its queries with the positions of their relevant documents.
The texts are from NLTK's data and from Debian 12's packages.
"""

import html
import random
import re
import subprocess
from collections import defaultdict
from functools import partial

from bench import corpora
from bench.corpora import in_nltk, read

N_QUERIES = 400


def by_key(pairs):
    """Return the set of the values that each key comes with."""
    found = defaultdict(set)
    for key, value in pairs:
        found[key].add(value)
    return found


def answers(pairs):
    """Make a task from pairs of a query and its document."""
    documents = {text: i for i, text in enumerate(dict.fromkeys(text for _, text in pairs))}
    return list(documents), by_key((query, documents[text]) for query, text in pairs)


def python_manual():
    folder = corpora.debian("python3.11-doc") / "usr/share/doc/python3.11/html/_sources"
    return {str(path.relative_to(folder)): read(path) for path in sorted(folder.rglob("*.txt"))}


def headlines():
    """Ask for a Reuters story by its headline."""
    stories = [html.unescape(text).split("\n", 1) for text in in_nltk("reuters/t*/*")]
    return answers([(head.lower(), body) for head, body in stories if len(body.split()) > 40])


def claims():
    """Ask for a passage of the RTE challenges by a hypothesis that it entails."""
    pattern = r"<pair ([^>]*)>\s*<t>(.*?)</t>\s*<h>(.*?)</h>"
    pairs = re.findall(pattern, html.unescape("".join(in_nltk("rte/*.xml"))), re.S)
    return answers([(claim if re.search("YES|TRUE", tag) else "", t) for tag, t, claim in pairs])


def faq():
    """Ask for an answer in Python's or Perl's FAQ by its question."""
    python = [text for name, text in python_manual().items() if name.startswith("faq")]
    perl = sorted(corpora.debian("perl-doc").glob("usr/share/perl/*.*.*/**/perlfaq?.pod"))
    pages = [re.split(r"\n(.+\?)\n-{5,}\n", text) for text in python]
    pages += [re.split(r"\n=head2 (.+)\n", read(path)) for path in perl]
    return answers([pair for page in pages for pair in zip(page[1::2], page[2::2], strict=True)])


def related():
    """Ask by the start of a FOLDOC entry for the entries that it cites and that cite it."""
    entries, positions = corpora.dictionary("foldoc")
    cited = [
        {positions.get(" ".join(link.lower().split())) for link in re.findall(r"{([^}]*)}", entry)}
        - {None, i}
        for i, entry in enumerate(entries)
    ]
    mutual = [{j for j in links if i in cited[j]} for i, links in enumerate(cited)]
    usable = [i for i, entry in enumerate(entries) if min(len(mutual[i]), entry.count("\n\n")) > 1]
    asking = set(random.Random(0).sample(usable, N_QUERIES))
    queries = {" ".join(entries[i].split("\n\n")[:2]): mutual[i] - asking for i in sorted(asking)}
    return ["" if i in asking else entry for i, entry in enumerate(entries)], queries


def tags():
    """Ask for the one-line descriptions of Debian's programs by the meaning of a tag they have."""

    def records(text):
        field = re.compile(r"^([\w-]+): (.*(?:\n .*)*)", re.M)
        return [dict(field.findall(record)) for record in text.split("\n\n")]

    listed = records(subprocess.check_output(["apt-cache", "dumpavail"], text=True))
    programs = [record for record in listed if "role::program" in record.get("Tag", "")]
    tagged = by_key((t, i) for i, p in enumerate(programs) for t in re.split(r",\s*", p["Tag"]))
    queries = {
        record["Description"].split("\n")[0]: tagged[record["Tag"]]
        for record in records(read(corpora.debian("debtags") / "usr/share/debtags/vocabulary"))
        if 5 <= len(tagged[record.get("Tag")]) <= 500 and "TODO" not in record["Tag"]
    }
    return [f"{record['Package']} {record['Description']}" for record in programs], queries


def reviews():
    """Ask for the rest of a film review by its first four sentences."""
    texts = [text.splitlines() for text in in_nltk("movie_reviews/*/*.txt")]
    return answers([(" ".join(t[:4]), " ".join(t[4:])) for t in texts if len(t) > 12])


def citations():
    """Ask for a page of Python's manual by a sentence that links to it. Pages lose those."""
    pages = [text for name, text in python_manual().items() if not name.startswith("whatsnew")]
    link, label = r":ref:`[^`]*<([\w-]+)>`", re.compile(r"^\.\. _([\w-]+):$", re.M)
    page_of = {name: i for i, page in enumerate(pages) for name in label.findall(page)}
    documents, queries = [], {}
    for i, page in enumerate(pages):
        sentences = re.split(r"(?<=[.:])\s+(?=[A-Z])|\n\n", page)
        documents.append(" ".join(s for s in sentences if not re.search(link, s)))
        for sentence in sentences:
            targets = {page_of.get(name, i) for name in re.findall(link, sentence)}
            if len(targets) == 1 and i not in targets and 8 < len(sentence.split()) < 40:
                queries[re.sub(r":\w+:|<[\w-]+>|`", "", sentence)] = targets
    return documents, queries


def news():
    """Ask for one of the ABC's stories on science or farming by its title."""
    stories = re.split(r"\n\s*\n", "\n\n".join(in_nltk("abc/*.txt")))
    return answers([story.split("\n", 1) for story in stories if "\n" in story.strip()])


def definitions():
    """Ask for the GCIDE's entry on a noun with one sense by WordNet's definition of it."""
    (entries, positions), (glosses, words) = map(corpora.dictionary, ["gcide", "wn"])
    queries = {}
    for word in sorted(words.keys() & positions.keys()):
        gloss = re.fullmatch(r"[^\n]*\s+n 1: ([^;[]*)[^:]*", glosses[words[word]])
        if gloss and len(gloss[1].split()) > 6:
            queries[gloss[1]] = {positions[word]}
    return entries, queries


def debates(language):
    """Ask for ten sentences from the European Parliament by the one before them."""
    lines = "".join(in_nltk(f"europarl_raw/{language}/*")).splitlines()
    passages = [lines[start : start + 11] for start in range(0, len(lines), 11)]
    return answers([(first, " ".join(rest)) for first, *rest in passages])


# The recipe of "best" was chosen with the first tasks in view, and without the others.
SEEN = [headlines, claims, faq, related, tags, reviews, citations]
UNSEEN = {"news": (news, "english"), "definitions": (definitions, "english")} | {
    language: (partial(debates, language), language)
    for language in ["dutch", "finnish", "french", "greek", "spanish"]
}


def sampled(task):
    """Return a task's documents, and at most N_QUERIES of the queries that have an answer."""
    documents, queries = task()
    usable = [(query, found) for query, found in queries.items() if query.strip() and found]
    return documents, dict(random.Random(0).sample(usable, min(N_QUERIES, len(usable))))
