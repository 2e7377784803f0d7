"""The messages that the server answers. It offers only what clangd does not know."""

from lsprotocol import types
from pygls.capabilities import get_capability
from pygls.lsp.server import LanguageServer

from cudabuiltins.server.actions import actions_for
from cudabuiltins.server.session import Session


def add_features(server: LanguageServer, session: Session) -> None:
    _follow_documents(server, session)
    _answer_requests(server, session)


def _follow_documents(server: LanguageServer, session: Session) -> None:
    @server.feature(types.TEXT_DOCUMENT_DID_OPEN)
    def opened(params: types.DidOpenTextDocumentParams) -> None:
        session.edit(params.text_document.uri)

    @server.feature(types.TEXT_DOCUMENT_DID_CHANGE)
    def changed(params: types.DidChangeTextDocumentParams) -> None:
        session.edit(params.text_document.uri)

    @server.feature(types.TEXT_DOCUMENT_DID_SAVE)
    def saved(params: types.DidSaveTextDocumentParams) -> None:
        session.save(params.text_document.uri)

    @server.feature(types.TEXT_DOCUMENT_DID_CLOSE)
    def closed(params: types.DidCloseTextDocumentParams) -> None:
        session.close(params.text_document.uri)


def _answer_requests(server: LanguageServer, session: Session) -> None:
    @server.feature(types.TEXT_DOCUMENT_HOVER)
    async def hover(params: types.HoverParams) -> types.Hover | None:
        document = await session.checked(params.text_document.uri)
        if document is None:
            return None
        text = session.text_of(document.path)
        span = document.operation_at(*text.place_of(params.position))
        page = await session.describe(document, span) if span else None
        if not (span and page):
            return None
        content = types.MarkupContent(types.MarkupKind.Markdown, page)
        return types.Hover(content, text.range_of(span.line, span.column, span.length))

    @server.feature(types.TEXT_DOCUMENT_INLAY_HINT)
    async def hints(params: types.InlayHintParams) -> list[types.InlayHint]:
        document = await session.checked(params.text_document.uri)
        if document is None:
            return []
        text = session.text_of(document.path)
        return [
            types.InlayHint(
                text.position_of(hint.line, hint.column),
                hint.label,
                types.InlayHintKind.Parameter,
                tooltip="No `src_size` is given, so the copy reads all of its bytes.",
                padding_left=not hint.is_argument,
            )
            for hint in document.checked.hints
            if params.range.start.line <= hint.line - 1 <= params.range.end.line
        ]

    @server.feature(types.TEXT_DOCUMENT_CODE_ACTION, types.CodeActionOptions([types.CodeActionKind.QuickFix]))
    async def actions(params: types.CodeActionParams) -> list[types.CodeAction]:
        wanted_kinds = params.context.only or [types.CodeActionKind.QuickFix]
        document = await session.checked(params.text_document.uri)
        if document is None or types.CodeActionKind.QuickFix not in wanted_kinds:
            return []
        lines = range(params.range.start.line + 1, params.range.end.line + 2)
        findings = [each for each in session.report_on(document.path).findings if each.line in lines]
        can_version = get_capability(server.client_capabilities, "workspace.workspace_edit.document_changes")
        return actions_for(findings, session.text_of, document, bool(can_version))
