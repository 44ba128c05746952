// Reduces Markdown to plain text, for previews that are too short to render it.

import { Lexer, type MarkedToken, type Token } from "marked";
import { truncateMiddle } from "../text";

/** Bounds the lexer's time and recursion depth. */
export const MAX_MARKDOWN_LENGTH = 2000;
/** Heading markers, code fences and table borders, which are not Markdown once their line breaks are gone. */
const BLOCK_MARKERS = /(?<=\s)#{2,6} |```\w*|(?<=\s|^)\|( ?:?-{3,}:? ?\|)*(?=\s|$)/g;

const formatTokens = (tokens: Token[]): string => (tokens as MarkedToken[]).map(formatToken).join("");

function formatToken(token: MarkedToken): string {
	switch (token.type) {
		case "list":
			return token.items.map(item => `• ${formatTokens(item.tokens).trim()}\n`).join("");
		case "table":
			return [token.header, ...token.rows]
				.map(cells => `${cells.map(cell => formatTokens(cell.tokens)).join(", ")}\n`)
				.join("");
		case "heading":
		case "paragraph":
			return `${formatTokens(token.tokens)}\n`;
		case "code":
			return `${token.text}\n`;
		case "space":
		case "br":
		case "hr":
			return "\n";
		default:
			if ("tokens" in token && token.tokens) return formatTokens(token.tokens);
			return "text" in token ? token.text : token.raw;
	}
}

export function convertToPlainText(markdown: string): string {
	const text = formatTokens(Lexer.lex(truncateMiddle(markdown, MAX_MARKDOWN_LENGTH)));
	return text.replace(/\n+/g, "\n").trim();
}

/** Converts Markdown whose lines were joined into one, as a record stores an answer. */
export function convertLineToPlainText(line: string): string {
	return convertToPlainText(line.replace(BLOCK_MARKERS, "").replace(/ +/g, " "));
}
