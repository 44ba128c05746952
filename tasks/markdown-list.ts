// Extracts the open items of a Markdown list, each with its nested lines.

import { Lexer, type Token, type Tokens } from "marked";

const FRONT_MATTER = /^---[ \t]*\n(?=[\w-]+:)[\s\S]*?\n---[ \t]*(?:\n|$)/;
const CODE_FENCE = /^\s*(?:```|~~~)/;
const LIST_MARKER = /^\s*(?:[-*+]|\d+[.)])\s/;
/** A line such as "Frontend:" above a list. With no blank line before it, it would continue the previous item. */
const LIST_LABEL = /^(?![-*+] |\d+[.)] )(?:\S[^\n]*:[*_]*|\*\*[^\n]+\*\*)[ \t]*\n(?=\n*(?:[-*+]|\d+[.)]) )/gm;
/** A checkbox that the parser leaves in the text: `[]`, `[-]`, or one with no space after it. */
const CHECKBOX = /^\[\s*([xX✓✔-]?)\s*\](?![(:[])\s*/;

/** Rewrites list markers that people type or paste, but that CommonMark reads as plain text. */
function normalizeMarkers(source: string): string {
	let isInCode = false;
	const lines = source.split("\n").map(line => {
		if (CODE_FENCE.test(line)) isInCode = !isInCode;
		if (isInCode) return line;
		return line
			.replace(/^([ \t]*)(?:[•◦▪‣]\s*|[–—]\s+|[-*+]\u00a0)/, "$1- ")
			.replace(/^(-|\d+[.)])(?=[\p{L}[\u00a0])\u00a0?/u, "$1 ")
			.replace(/^(?=\[[ xX]?\] )/, "- ");
	});
	return lines.join("\n").replace(LIST_LABEL, "\n$&");
}

const getIndentWidth = (text: string): number => text.length - text.trimStart().length;

interface ListItem {
	text: string;
	isClosed: boolean;
	indentWidth: number;
}

function convertItem({ raw, text, task, checked }: Tokens.ListItem): ListItem {
	const checkbox = task ? null : CHECKBOX.exec(text);
	const content = text.slice(checkbox?.[0].length);
	const isClosed = Boolean(checked || checkbox?.[1]) || /^~~[^\n]+~~[ \t]*(?:\n|$)/.test(content);
	return { text: content, isClosed, indentWidth: getIndentWidth(raw) };
}

function collectItems(tokens: Token[]): ListItem[] {
	const items: ListItem[] = [];
	/** The item that the next block follows directly. */
	let previous: ListItem | undefined;
	for (const token of tokens) {
		if (token.type === "list") {
			for (const listItem of (token as Tokens.List).items) {
				const item = convertItem(listItem);
				// Two spaces below "1." are too few for CommonMark, but the writer means a nested item.
				if (previous && item.indentWidth >= previous.indentWidth + 2) previous.text += `\n${listItem.raw.trimEnd()}`;
				else {
					items.push(item);
					previous = item;
				}
			}
		} else if (previous && (token.type === "code" || (token.type === "paragraph" && /^ /.test(token.raw)))) {
			previous.text += `\n\n${token.raw.trimEnd()}`;
		} else if (token.type === "code" && token.codeBlockStyle === "indented" && LIST_MARKER.test(token.text)) {
			items.push(...collectItems(new Lexer().blockTokens(token.text)));
		} else if (token.type !== "space") previous = undefined;
	}
	return items;
}

function getOpenTexts({ text, isClosed }: ListItem): string[] {
	if (!isClosed) return text.trim() ? [text.trim()] : [];
	// Below a closed item, only an unchecked box is open. Other lines describe the closed item.
	const lists = new Lexer().blockTokens(text).filter((token): token is Tokens.List => token.type === "list");
	return lists.flatMap(list => list.items.filter(item => item.task).map(convertItem)).flatMap(getOpenTexts);
}

/** Returns the text of each top-level item that is not checked or struck through. Headings and prose are ignored. */
export function parseOpenItems(markdown: string): string[] {
	const source = normalizeMarkers(Bun.stripANSI(markdown).replace(/\r\n?/g, "\n").replace(FRONT_MATTER, ""));
	return collectItems(new Lexer().blockTokens(source)).flatMap(getOpenTexts);
}
