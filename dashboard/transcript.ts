// Reads the recent messages on a session's active branch from omp's session file.

import { Parser } from "htmlparser2";
import { type FileEntry, readEntriesFromEnd } from "../store/omp-session-file";
import { sanitizeLine, truncateMiddle } from "../text";
import { convertToPlainText } from "./plain-text";

export interface Message {
	id: string;
	role: "user" | "auto-resume" | "assistant" | "tool" | "failed-tool" | "error";
	text: string;
	isMarkdown?: boolean;
	/** The tool calls that follow `text`, as plain text. */
	toolCalls?: string;
	/** Whether the message is incomplete. `readFullMessage` returns all of it. */
	isTruncated?: boolean;
}

interface ContentBlock {
	type?: string;
	text?: string;
	name?: string;
	intent?: string;
	arguments?: { i?: string; command?: unknown; path?: unknown };
}

const MAX_SCAN_BYTES = 16_000_000;
const MAX_LINE_LENGTH = 4000;
const TOOL_HEAD_LINES = 2;
const TOOL_TAIL_LINES = 8;
const PREVIEW_MESSAGES = 3;
const PREVIEW_LENGTH = 160;

const joinLines = (...lines: (string | undefined)[]): string => lines.filter(Boolean).join("\n");

/** Returns the text of an `ask` tool call, from its HTML form or its older list of questions. */
function extractQuestionText(input: unknown): string {
	const { html, questions } = (input ?? {}) as { html?: unknown; questions?: unknown };
	if (Array.isArray(questions)) return questions.map(item => String(item?.question ?? "")).join(" ");
	const parts: string[] = [];
	const addSpace = () => parts.push(" ");
	new Parser({ ontext: text => parts.push(text), onopentag: addSpace, onclosetag: addSpace }).end(String(html ?? ""));
	return sanitizeLine(parts.join(""));
}

function formatToolCall({ name, intent, arguments: input }: ContentBlock): string {
	if (name === "ask") return `→ Asks: ${extractQuestionText(input)}`;
	const tool = typeof input?.path === "string" ? `${name} ${input.path}` : name;
	const command = typeof input?.command === "string" ? `\n$ ${input.command}` : "";
	return `→ ${intent ?? input?.i ?? ""} (${tool})${command}`;
}

function formatBlock(block: ContentBlock): string | undefined {
	if (block.type === "image") return "[image]";
	return block.type === "text" ? block.text : undefined;
}

function formatBlocks(blocks: ContentBlock[], format: (block: ContentBlock) => string | undefined): string {
	return Bun.stripANSI(blocks.map(format).filter(Boolean).join("\n")).trim();
}

function parseMessage({ id = "", message }: FileEntry): Message | undefined {
	const content: unknown = message?.content;
	const blocks: ContentBlock[] = Array.isArray(content)
		? content.filter(Boolean)
		: [{ type: "text", text: typeof content === "string" ? content : "" }];
	const text = formatBlocks(blocks, formatBlock);
	if (message?.role === "user") return { id, role: message.attribution === "agent" ? "auto-resume" : "user", text };
	if (message?.role === "toolResult") {
		return { id, role: "isError" in message && message.isError ? "failed-tool" : "tool", text };
	}
	if (message?.role !== "assistant") return undefined;
	const toolCalls = formatBlocks(
		blocks.filter(({ type }) => type === "toolCall"),
		formatToolCall,
	);
	if (!message.errorMessage) return { id, role: "assistant", text, toolCalls, isMarkdown: true };
	// Reduce the JSON body of a provider error to its `message` field.
	const error = message.errorMessage.replace(/\{.*?"message":"([^"\\]+)".*/s, "$1");
	return { id, role: "error", text: joinLines(text, toolCalls, error) };
}

/** Yields the newest message first. A missing file is an empty conversation. */
function* readMessagesFromEnd(file: string | null): Generator<Message> {
	let expectedId: string | undefined;
	try {
		for (const entry of file ? readEntriesFromEnd(file, MAX_SCAN_BYTES) : []) {
			if (entry.parentId === undefined || (expectedId !== undefined && entry.id !== expectedId)) continue;
			const message = parseMessage(entry);
			if (message?.text || message?.toolCalls) yield message;
			if (entry.parentId === null) return;
			expectedId = entry.parentId;
		}
	} catch (error) {
		if ((error as NodeJS.ErrnoException).code !== "ENOENT") throw error;
	}
}

const isToolOutput = ({ role }: Message): boolean => role === "tool" || role === "failed-tool";

/** Keeps the first `headCount` and the last `tailCount` lines of `text`, each cut to `MAX_LINE_LENGTH`. */
function selectLines(text: string, headCount: number, tailCount: number): string[] {
	const lines = text ? text.split("\n") : [];
	const omittedCount = lines.length - headCount - tailCount;
	const selected =
		omittedCount <= 1
			? lines
			: [...lines.slice(0, headCount), `… ${omittedCount} more lines …`, ...lines.slice(-tailCount)];
	return selected.map(line => truncateMiddle(line, MAX_LINE_LENGTH));
}

/** Returns the messages that fit in `maxLines`, oldest first. */
export function readRecentMessages(file: string | null, maxLines: number): Message[] {
	const messages: Message[] = [];
	let remainingLines = maxLines;
	for (const message of readMessagesFromEnd(file)) {
		const callLines = selectLines(message.toolCalls ?? "", 0, remainingLines);
		const textLines = isToolOutput(message)
			? selectLines(message.text, TOOL_HEAD_LINES, TOOL_TAIL_LINES)
			: selectLines(message.text, 0, Math.max(remainingLines - callLines.length, 1));
		const [text, toolCalls] = [textLines.join("\n"), callLines.join("\n")];
		const isTruncated = text !== message.text || toolCalls !== (message.toolCalls ?? "");
		messages.push({ ...message, text, toolCalls, isTruncated });
		remainingLines -= textLines.length + callLines.length;
		if (remainingLines <= 0) break;
	}
	return messages.reverse();
}

function createPreview({ id, role, text, isMarkdown, toolCalls }: Message): Message {
	const plainText = joinLines(isMarkdown ? convertToPlainText(text) : text, toolCalls);
	return { id, role, text: truncateMiddle(plainText, PREVIEW_LENGTH) };
}

/** Returns the last `PREVIEW_MESSAGES` messages, as plain text that is truncated for a card. */
export function readPreviewMessages(file: string | null): Message[] {
	const messages = readMessagesFromEnd(file).filter(message => !isToolOutput(message));
	return [...messages.take(PREVIEW_MESSAGES)].map(createPreview).reverse();
}

export function readLastAnswer(file: string | null): string | undefined {
	return readMessagesFromEnd(file).find(({ role, text }) => role === "assistant" && text)?.text;
}

export function readFullMessage(file: string | null, id: string): Message | undefined {
	return readMessagesFromEnd(file).find(message => message.id === id);
}
