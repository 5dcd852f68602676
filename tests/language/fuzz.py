"""Fuzzes every reader, the formatter, the writer and the shell's commands. Needs atheris.

python -m tests.language.fuzz FOLDER/KIND -max_total_time=600 -timeout=20 -rss_limit_mb=1500

The corpus is named for what it holds: a format's ending, such as `bif`, `xml` or `kb`; or `csv`,
`cas`, `consult` or `commands`, which are lines for the shell. Put real files in it; `kb` and
`commands` also seed themselves. A failure is printed once for each place that it comes from, its
input is kept beside the corpus, and the search goes on.
"""

import os
import random
import re
import sys
import traceback
import warnings
from contextlib import suppress
from pathlib import Path

import atheris

with atheris.instrument_imports(
    include=["abduce.io", "abduce.lsp", "abduce.shell", "abduce.model"]
):
    import abduce
    from abduce import storage
    from abduce.io.cases import coding, logs  # noqa: F401
    from abduce.io.cases.reader import read_cases
    from abduce.io.formats import bif, dne, loading, net, openpsa, uai, xdsl, xmlbif  # noqa: F401
    from abduce.shell import COMMANDS, Session, transcripts
    from abduce.support.budget import Budget
    from abduce.support.errors import AbduceError
    from tests.examples import ROOT
    from tests.language import properties, texts

PLANT = """parameter wear = 2e-5 in 0 .. 1e-4
setup Roof: 2 * 5 "Climb"
component Pump(Power, hours = 1000) {
  variable Seized "{name}" { fault; repair 9; needs Roof; say "{name} is stuck" }
  variable T: ok, hot { cost 1; cuts ok < 80 <= hot; unit "°C"; range 0 .. 200 }
  prior Seized: 1 - exp(-wear * hours)
  logistic T = hot { base: 2%; Seized and Power: odds * 30 }
}
variable M; prior M: 0.9
A = Pump(Power = M) "one"; B = Pump(Power = M, hours = A.hours / 2)
variable Down { complaint; cost 1 }
rule Down if not M or at least 1 of (A.Seized, B.T != ok)
"""
CHOICE = """variable Ill { fault }; variable Test { cost 1 }; parameter harm = 5
prior Ill: 0.2; noisy-or Test { Ill: 0.9; leak: 0.1 }
decision Treat: yes, no
utility U given Treat, Ill { yes, *: -harm; no, yes: -40; no, no: 0 }
"""
WEAR = """variable Worn { fault; repair 3 }; variable Bad { constant }; variable Loud { cost 1 }
prior Bad: 0.1; initial prior Worn: 0.01
noisy-or Worn { previous Worn: 1; Bad and not previous Loud: 0.2 }
logistic Loud { base: 5%; Worn: odds * 40 }
"""
KNOWLEDGE = [
    WEAR,
    PLANT,
    CHOICE,
    'include "plant.kb"\namend A.T "heat" { ask "Hot?"; cost wear; say hot "hot" }\n',
    'include "plant.xdsl"\namend M { fault no; repair 2 }\nvariable X\nrule X if not M\n',
]
LINES = [
    "observe Loud\nstep\nrepair Worn\nstep 2\nobserve Loud at 1\nquery Worn at 0\nwhy\nundo",
    "observe Down, A.T = 90 °C\nrepair A.Seized\nagain B.T = 20\ndiagnose all\nwhy\nundo\nnext",
    "set wear = 3e-5, A.hours = 2^3\nset\nretract wear\nshow A\nsensitivity Down\nplan",
    "expect A.T = hot < 1% given M\nexpect Down>0.9\nexpect A.Seized leads\ncoverage samples 5",
    "observe Down\nP(Down | do(A.Seized = no))\nformula Down\nbounds M\nwhy not M in full",
    "decide\nnext\nset harm = 1\nsensitivity Treat\nTest = yes\nTreat = no\nwhy Ill",
]
SEEDS = KNOWLEDGE + LINES
TOKEN = re.compile(r'"[^"\n]*"|[\w-]+|\s+|.')
WORDS = sorted(
    {*TOKEN.findall(" ".join(SEEDS)), *COMMANDS, "0", "-1", "1e308", "1e-320", "9" * 30, '""'}
    | set(re.findall(r"/([a-z-]+)\\b/", (ROOT / "grammar" / "kb.tx").read_text("utf-8")))
)
ODDITIES = [
    *'0 -1 2 .5 1e308 1e-320 nan inf 99999999 ² "" " ( ) { } ; , * % Total'.split(),  # noqa: SIM905
    "9" * 5000,
]
LONG_WORK = re.compile(r"coverage(?! samples \d\b)|samples \d{4}")
"""What is slow because it was asked for."""
failures = set()


def mutate(data, size, seed):
    """Mostly by whole words and lines, since few changes of a byte get past the parser."""
    chance = random.Random(seed)
    if chance.random() < 0.2:
        return atheris.Mutate(data, size)
    text = data.decode("utf-8", "ignore")
    by_line = chance.random() < 0.25
    parts = (text.splitlines(keepends=True) if by_line else TOKEN.findall(text)) or [""]
    others = chance.choice(SEEDS).splitlines(keepends=True) if by_line else WORDS
    others = others if corpus.name in ("kb", "commands", "consult") else ODDITIES
    at, new = chance.randrange(len(parts)), chance.choice(chance.choice([parts, others]))
    parts[at : at + 1] = chance.choice([[], [new], [new], [new, " ", parts[at]]])
    return "".join(parts).encode()[:size]


def commands(path):
    lines = path.read_text("utf-8", "ignore").splitlines()[:12]
    for network in networks:
        session = Session(COMMANDS, Budget(work=1e8), files=False)
        session.open(network, Path("plant.kb"))
        for line in lines:
            if not LONG_WORK.search(line):
                exchange = session.execute(line)
                exchange.to_json()
                transcripts.output_of(exchange)


def language(path):
    # Only the two files of the working folder may be included.
    text = re.sub(r'include(?! "plant\.(?:kb|xdsl)")', "", path.read_text("utf-8", "ignore"))
    for each in properties.ALL:
        each(text)


def foreign(path):
    """What was read can be written, in some format or other, and that opens."""
    format = list(storage.FORMATS)[path.stat().st_size % len(storage.FORMATS)]
    with suppress(AbduceError):
        network, unread = storage.load_for_rewriting(path)
        list(unread)
        text = storage.dumps(network, format)[0]
        try:
            storage.loads(text, format)
        except AbduceError as refusal:
            raise AssertionError(refusal) from None


def cases(path):
    """As cases and as a log: read whole, scored as a stream, and made into variables."""
    for network in (networks[0], networks[2]):
        with suppress(AbduceError):
            found = read_cases(path, network.variables, log=network.is_dynamic)
            abduce.score(network, found, [network.present[0]])
            abduce.Consultation(network).feed(found)
        with suppress(AbduceError):
            abduce.score_file(network, path, network.present[0], "scores.csv", replace=True)
    with suppress(AbduceError):
        abduce.learn_structure(read_cases(path), max_parents=0)


def transcript(path):
    session = Session(COMMANDS, Budget(work=1e7), files=False)
    session.open(networks[0], Path("plant.kb"))
    if not LONG_WORK.search(path.read_text("utf-8", "ignore")):
        with suppress(AbduceError):
            transcripts.replay(session, path)


def check(data):
    try:
        (path := Path(f"input.{corpus.name}")).write_bytes(data)
        READERS.get(corpus.name, foreign)(path)
    except Exception as error:
        place = traceback.extract_tb(error.__traceback__)[-1][:2]
        if place not in failures:
            failures.add(place)
            traceback.print_exc(-6)
            (corpus.parent / f"failure{len(failures)}.{corpus.name}").write_bytes(data)


READERS = {"kb": language, "commands": commands, "consult": transcript, "csv": cases, "cas": cases}


if __name__ == "__main__":
    corpus = Path(sys.argv[1]).absolute()
    corpus.mkdir(exist_ok=True)
    manual = "".join(page.read_text("utf-8") for page in sorted(ROOT.glob("docs/*.md")))
    examples = re.findall(r"(?s)```kb[^\n]*\n(.*?)```", manual)
    generated = (each for each in map(texts.knowledge_base, range(60)) if len(each) < 300)
    own = {"kb": [*KNOWLEDGE, *examples, *generated], "commands": LINES}
    for number, text in enumerate(own.get(corpus.name, ())):
        (corpus / f"seed{number}").write_text(text, "utf-8")
    (folder := corpus.parent / "work").mkdir(exist_ok=True)
    os.chdir(folder)
    Path("plant.kb").write_text(PLANT, "utf-8")
    networks = [abduce.loads(each) for each in (PLANT, CHOICE, WEAR)]
    abduce.save(networks[0], "plant.xdsl")
    warnings.simplefilter("error", RuntimeWarning)
    warnings.simplefilter("ignore", abduce.LearningWarning)
    atheris.Setup([sys.argv[0], str(corpus), *sys.argv[2:]], check, custom_mutator=mutate)
    atheris.Fuzz()
