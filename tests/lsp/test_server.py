"""The real server, over its standard streams, as an editor that counts in UTF-16 drives it."""

import asyncio
import sys

import pytest
import pytest_lsp
from lsprotocol import types as lsp
from pygls.exceptions import JsonRpcException
from pytest_lsp import ClientServerConfig, LanguageClient, client_capabilities

from abduce import storage
from abduce.authoring.checker import check_text

pytestmark = pytest.mark.asyncio(loop_scope="module")

COMMAND = [sys.executable, "-c", "from abduce.cli import main; main(['lsp', '--stdio'])"]
GARDEN = """variable Rain "It rained"
variable Grass: dry, wet
prior Rain: 0.2
table Grass given Rain {
  yes: wet = 0.9
  no:  wet = 0.1
}
"""


@pytest_lsp.fixture(scope="module", loop_scope="module", config=ClientServerConfig(COMMAND))
async def client(lsp_client: LanguageClient):
    capabilities = client_capabilities("visual-studio-code")
    await lsp_client.initialize_session(lsp.InitializeParams(capabilities=capabilities))
    yield
    await lsp_client.shutdown_session()


def units(text):
    return len(text.encode("utf-16-le")) // 2


def offset(text, position):
    lines = text.split("\n")
    before = lines[position.line].encode("utf-16-le")[: 2 * position.character].decode("utf-16-le")
    return sum(len(line) + 1 for line in lines[: position.line]) + len(before)


def marked(text, range):
    return text[offset(text, range.start) : offset(text, range.end)]


def edited(text, edits):
    for edit in sorted(edits, key=lambda each: each.range.start, reverse=True):
        start, end = offset(text, edit.range.start), offset(text, edit.range.end)
        text = text[:start] + edit.new_text + text[end:]
    return text


class Buffer:
    def __init__(self, client, uri, text):
        self.client, self.uri, self.text = client, uri, text
        self.id = lsp.TextDocumentIdentifier(uri)
        item = lsp.TextDocumentItem(uri, "abduce", 0, text)
        client.text_document_did_open(lsp.DidOpenTextDocumentParams(item))

    def type(self, text):
        self.text = text
        self.client.diagnostics.clear()
        self.client.text_document_did_change(
            lsp.DidChangeTextDocumentParams(
                lsp.VersionedTextDocumentIdentifier(1, self.uri),
                [lsp.TextDocumentContentChangeWholeDocument(text)],
            )
        )

    def at(self, words):
        """The arguments for a request at the `|` in these words."""
        before = self.text[: self.text.index(words.replace("|", "")) + words.index("|")]
        position = lsp.Position(before.count("\n"), units(before.rpartition("\n")[2]))
        return {"text_document": self.id, "position": position}

    async def diagnostics(self):
        async with asyncio.timeout(60):
            while self.uri not in self.client.diagnostics:
                await asyncio.sleep(0.01)
        return list(self.client.diagnostics[self.uri])

    async def hover(self, words):
        found = await self.client.text_document_hover_async(lsp.HoverParams(**self.at(words)))
        return found and found.contents.value

    async def definition(self, words):
        params = lsp.DefinitionParams(**self.at(words))
        return await self.client.text_document_definition_async(params)

    async def rename(self, words, name):
        params = lsp.RenameParams(**self.at(words), new_name=name)
        return (await self.client.text_document_rename_async(params)).changes

    async def fixed(self):
        diagnostics = await self.diagnostics()
        (action,) = await self.client.text_document_code_action_async(
            lsp.CodeActionParams(self.id, diagnostics[0].range, lsp.CodeActionContext(diagnostics))
        )
        return edited(self.text, action.edit.changes[self.uri])

    async def formatted(self):
        params = lsp.DocumentFormattingParams(self.id, lsp.FormattingOptions(2, True))
        return edited(self.text, await self.client.text_document_formatting_async(params) or [])


@pytest.fixture
def edit(client, tmp_path):
    buffers = []

    def open_buffer(text, name="a.kb"):
        uri = name if ":" in name else (tmp_path / name).as_uri()
        buffers.append(Buffer(client, uri, text))
        return buffers[-1]

    yield open_buffer
    for each in buffers:
        client.text_document_did_close(lsp.DidCloseTextDocumentParams(each.id))


@pytest.mark.parametrize("name", ["é b.kb", "untitled:Untitled-1"])
async def test_diagnostics_come_and_go_as_you_type(edit, name):
    buffer = edit(GARDEN, name)
    assert await buffer.diagnostics() == []
    buffer.type(GARDEN.replace("0.2", "20").replace("no: ", "noo:"))
    first, second = await buffer.diagnostics()
    assert (marked(buffer.text, first.range), marked(buffer.text, second.range)) == ("20", "noo")
    assert (first.severity, first.code) == (lsp.DiagnosticSeverity.Error, "probability-range")
    assert "did you mean 20%?" in first.message
    buffer.type(GARDEN.replace("0.9", "0.1"))
    (advice,) = await buffer.diagnostics()
    assert (advice.severity, advice.code) == (lsp.DiagnosticSeverity.Information, "idle-link")


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
async def test_positions_count_utf16_units_and_only_real_line_ends(edit, ending):
    text = '# \u2028 \x0c\nvariable "🌧🌧"; variable 𝒳; "🌧🌧" -> 𝒳, Wrong\n'.replace("\n", ending)
    buffer = edit(text)
    assert [marked(text, each.range) for each in await buffer.diagnostics()] == ["Wrong"]
    changes = await buffer.rename("-> |𝒳", "Y")
    assert edited(text, changes[buffer.uri]) == text.replace("𝒳", "Y")


async def test_completion_in_an_unfinished_table(edit, client):
    buffer = edit(GARDEN + 'variable "🌧"\nvariable Mud\ntable Mud given "🌧", Grass { yes, w')
    items = await client.text_document_completion_async(
        lsp.CompletionParams(**buffer.at("yes, w|"))
    )
    assert [each.label for each in items] == ["dry", "wet"]
    assert edited(buffer.text, [items[1].text_edit]) == buffer.text + "et"


async def test_hover_gives_the_prior(edit):
    buffer = edit(GARDEN)
    shown = await buffer.hover("table Gr|ass")
    assert "wet   26.0%" in shown  # 0.2 * 0.9 + 0.8 * 0.1
    assert "Causes: Rain" in shown
    assert "It rained" in await buffer.hover("|yes: wet")
    assert await buffer.hover("0.|9") is None


async def test_hover_never_shows_a_stale_prior(edit):
    buffer = edit(GARDEN)
    assert "%" in await buffer.hover("table Gr|ass")
    buffer.type(GARDEN.replace("0.2", "0,5"))
    shown = await buffer.hover("table Gr|ass")
    assert "dry, wet" in shown
    assert "%" not in shown
    buffer.type(GARDEN.replace("prior Rain: 0.2", ""))
    assert "no probabilities for Rain" in await buffer.hover("table Gr|ass")


async def test_definition_references_and_outline(edit, client):
    buffer = edit(GARDEN + "prior ???\n")
    state = (await buffer.definition("w|et = 0.1")).range
    assert (state.start.line, marked(GARDEN, state)) == (1, "wet")
    assert marked(GARDEN, (await buffer.definition("n|o:")).range) == "Rain"
    params = lsp.ReferenceParams(**buffer.at("|Rain"), context=lsp.ReferenceContext(False))
    uses = await client.text_document_references_async(params)
    assert [each.range.start.line for each in uses] == [2, 3]
    outline = await client.text_document_document_symbol_async(lsp.DocumentSymbolParams(buffer.id))
    assert [each.name for each in outline] == ["Rain", "Grass"]


async def test_rename_quotes_where_needed_and_spares_namesakes(edit):
    extra = 'variable Road: dry, wet "wet"  # wet\n'
    buffer = edit(GARDEN + extra)
    changes = await buffer.rename("w|et = 0.9", "very wet")
    assert edited(buffer.text, changes[buffer.uri]) == GARDEN.replace("wet", '"very wet"') + extra


@pytest.mark.parametrize(
    ("extra", "words", "name", "reason"),
    [
        ("", "|Rain", "Grass", "declared twice"),
        ("", "|wet", "dry", "state dry twice"),
        ("", "|yes", "heavy", "list the states of Rain"),
        ("", "|Rain", " ", "empty"),
        ("variable A: yes, no\nnoisy-or A { Rain: 1 }", "A: |yes", "on", "no state yes"),
        ("variable A\nnoisy-or A { Rain 0.5 }", "|Rain", "Storm", "line 9 of a.kb"),
    ],
)
async def test_a_rename_that_would_break_something_is_refused(edit, extra, words, name, reason):
    with pytest.raises(JsonRpcException, match=reason):
        await edit(GARDEN + extra).rename(words, name)


async def test_an_included_file_is_read_as_part_of_the_whole(edit, tmp_path):
    head, table = GARDEN.split("table")
    main = 'include "part.kb"\n' + head
    (tmp_path / "main.kb").write_text(main)
    (tmp_path / "other.kb").write_text('# include "part.kb"\nvariable Rain\nprior Rain: 7')
    (tmp_path / "part.kb").write_text("not saved yet")
    part = edit("table" + table, "part.kb")
    assert await part.diagnostics() == []
    assert "26.0%" in await part.hover("|Grass")
    found = await part.definition("|Rain")
    assert (found.uri, marked(main, found.range)) == ((tmp_path / "main.kb").as_uri(), "Rain")
    changes = await part.rename("|Rain", "Storm")
    assert set(changes) == {found.uri, part.uri}
    assert edited(main, changes[found.uri]) == main.replace("Rain", "Storm")
    assert (await edit(main, "main.kb").definition("part|.kb")).uri == part.uri


async def test_a_rename_reaches_every_file_that_shares_the_declaration(edit, tmp_path):
    (tmp_path / "shared.kb").write_text("variable Rain\n")
    user = 'include "shared.kb"\nprior Rain: 0.2\n'
    (tmp_path / "b.kb").write_text(user)
    changes = await edit(user).rename("|Rain", "Storm")
    assert sorted(uri.rpartition("/")[2] for uri in changes) == ["a.kb", "b.kb", "shared.kb"]


async def test_formatting(edit):
    assert await edit(GARDEN.replace(": ", "  :")).formatted() == GARDEN
    assert await edit("variable   A {", "b.kb").formatted() == "variable   A {"


@pytest.mark.parametrize("block", ["{ yes, dry: 0.5 }", "{\n  yes, dry: 0.5  # sure\n}"])
async def test_the_quick_fix_writes_out_the_missing_rows(edit, block):
    fixed = await edit(f"{GARDEN}variable Mud\ntable Mud given Rain, Grass {block}\n").fixed()
    assert storage.loads(fixed).table("Mud").shape == (2, 2, 2)
    assert [each.code for each in check_text(fixed, advise=False).diagnostics] == [
        "placeholder"
    ] * 3


async def test_the_quick_fix_gives_a_utility_one_number(edit):
    fixed = await edit(f"{GARDEN}utility Joy given Rain {{ yes: 5 }}\n").fixed()
    assert "no: 0  # TODO" in fixed
    assert storage.loads(fixed).utilities


async def test_the_quick_fix_for_a_misspelling(edit):
    assert await edit(GARDEN.replace("given Rain", "given Rian")).fixed() == GARDEN


async def test_text_that_is_no_knowledge_base_gets_diagnostics_and_no_crash(edit):
    buffer = edit("} what\n" * 600)
    assert (await buffer.diagnostics())[-1].code == "too-many-mistakes"
    assert await buffer.hover("|what") is None
