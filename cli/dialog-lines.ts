// Formats a session's open dialogs for the terminal.

import { escapeHiddenCharacters, MESSAGE_HINTS, NOT_ANSWERABLE_TEXT } from "../presentation/dialog";
import { formatEvent } from "../presentation/wording";
import type { ListedSession } from "../registry/types";
import { type DialogBlock, isApproval, type OpenDialog } from "../session/dialog";
import { quoteShellWord } from "../shell";
import { escapeControls, styleText, wrapText } from "./output";

/** `status` shows this many lines of an approval. `approve` and `deny` show all of it. */
const MAX_PREVIEW_LINE_COUNT = 12;
const CODE_GUTTER = "│ ";

const wrapLines = (text: string, indent: string): string[] =>
	escapeHiddenCharacters(text)
		.split("\n")
		.flatMap(line => wrapText(line, indent));

/** Every row starts with the gutter, so that no content can imitate the command's own output. */
function formatCodeLines(text: string, indent: string): string[] {
	const code = escapeHiddenCharacters(text).replaceAll("\t", "    ");
	const { columns } = process.stdout;
	const width = Math.max(1, columns - indent.length - CODE_GUTTER.length);
	const rows = columns ? Bun.wrapAnsi(code, width, { hard: true, wordWrap: false, trim: false }) : code;
	return rows.split("\n").map(row => indent + styleText("dim", CODE_GUTTER) + row);
}

function formatBlockLines(block: DialogBlock, indent: string): string[] {
	switch (block.kind) {
		case "heading":
			return wrapLines(block.text, indent).map(line => styleText("bold", line));
		case "text":
			return wrapLines(block.text, indent);
		case "code":
			return [...(block.label ? wrapText(`${block.label}:`, indent) : []), ...formatCodeLines(block.text, indent)];
		case "input":
			return wrapLines(`${block.label} ____${block.defaultValue && ` (default: ${block.defaultValue})`}`, indent);
		case "choice":
			return block.options.flatMap(({ label, isDefault }) => {
				const marker = block.isMultiple ? `[${isDefault ? "x" : " "}]` : `(${isDefault ? "*" : " "})`;
				return wrapLines(`${marker} ${label}${isDefault ? " (default)" : ""}`, `${indent}  `);
			});
	}
}

export function formatDialogLines({ blocks, subagent }: OpenDialog, indent: string): string[] {
	const origin = subagent === undefined ? [] : wrapText(`From subagent ${subagent}`, indent);
	return [...origin, ...blocks.flatMap(block => formatBlockLines(block, indent))];
}

function formatPreviewLines(dialog: OpenDialog, indent: string): string[] {
	const lines = formatDialogLines(dialog, indent);
	if (!isApproval(dialog)) return lines;
	const hiddenCount = lines.length - MAX_PREVIEW_LINE_COUNT;
	return [
		...lines.slice(0, MAX_PREVIEW_LINE_COUNT),
		...(hiddenCount > 0 ? wrapText(`… ${hiddenCount} more. approve and deny show all lines.`, indent) : []),
		...(dialog.isAnswerable ? [] : wrapText(NOT_ANSWERABLE_TEXT, indent)),
	];
}

/** Returns the dialogs as `status` shows them, and how to answer them, or undefined if none has any content. */
export function formatAskingLines(
	{ name }: ListedSession,
	dialogs: OpenDialog[],
	indent: string,
): string[] | undefined {
	const what = (dialogs.find(isApproval) ?? dialogs.find(({ blocks }) => blocks.length > 0))?.what;
	if (!what) return undefined;
	const target = escapeControls(quoteShellWord(name));
	const commands = dialogs.some(({ isAnswerable }) => isAnswerable)
		? [`approve ${target}`, `deny ${target}`]
		: what === "question"
			? [`send ${target} <answer>`]
			: [];
	return [
		...wrapText(formatEvent({ code: "asking", what }, Date.now()), indent),
		...dialogs.flatMap(dialog => formatPreviewLines(dialog, indent)),
		...wrapText(MESSAGE_HINTS[what], indent).map(line => styleText("dim", line)),
		...commands.map(command => `${indent}omp-auto-resume ${command}`),
	];
}

export type DialogsBySession = ReadonlyMap<ListedSession, OpenDialog[]>;

/** A session that does not respond gets no dialogs, so that `status` shows the line from its record. */
export async function readDialogsBySession(sessions: ListedSession[]): Promise<DialogsBySession> {
	const askingSessions = sessions.filter(
		({ status, result }) => status.label === "asking" && result?.kind === "asking",
	);
	if (askingSessions.length === 0) return new Map();
	// Loaded on demand, since `node:net` and the session entry's schema would slow every `status`.
	const { readOpenDialogs } = await import("../registry/dialogs");
	const readEntry = async (session: ListedSession) =>
		[session, await readOpenDialogs(session).catch((): OpenDialog[] => [])] as const;
	return new Map(await Promise.all(askingSessions.map(readEntry)));
}
