// Renders Markdown as Preact elements. No HTML string is parsed, so HTML in the source stays text, and no image loads.

import { Lexer, type MarkedToken, type Token, type Tokens } from "marked";
import type { ComponentChild, JSX } from "preact";
import { useMemo } from "preact/hooks";

/** Longer text is shown as it is, since the lexer's worst case is quadratic. */
const MAX_MARKDOWN_LENGTH = 50_000;

const renderTokens = (tokens: Token[]): ComponentChild[] => (tokens as MarkedToken[]).map(renderToken);

/** Only a web URL becomes a link. Any other target, such as a file path, follows its label as text. */
function renderLink({ href, text, tokens }: Tokens.Link | Tokens.Image): ComponentChild {
	const label = text ? renderTokens(tokens) : href;
	if (!/^https?:\/\//i.test(href)) return href.endsWith(text) ? label : [label, ` (${href})`];
	return (
		<a href={href} title={href} target="_blank" rel="noreferrer">
			{label}
		</a>
	);
}

function renderTable({ header, rows }: Tokens.Table): JSX.Element {
	const renderRow = (cells: Tokens.TableCell[], Cell: "th" | "td") => (
		<tr>
			{cells.map((cell, index) => (
				<Cell key={index}>{renderTokens(cell.tokens)}</Cell>
			))}
		</tr>
	);
	return (
		<table>
			<thead>{renderRow(header, "th")}</thead>
			<tbody>{rows.map(row => renderRow(row, "td"))}</tbody>
		</table>
	);
}

function renderToken(token: MarkedToken): ComponentChild {
	switch (token.type) {
		case "paragraph":
			return <p>{renderTokens(token.tokens)}</p>;
		case "heading":
			return <h4>{renderTokens(token.tokens)}</h4>;
		case "blockquote":
			return <blockquote>{renderTokens(token.tokens)}</blockquote>;
		case "list":
			if (!token.ordered) return <ul>{renderTokens(token.items)}</ul>;
			return <ol start={Number(token.start)}>{renderTokens(token.items)}</ol>;
		case "list_item":
			return <li>{renderTokens(token.tokens)}</li>;
		case "checkbox":
			return token.checked ? "☑ " : "☐ ";
		case "table":
			return renderTable(token);
		case "code":
			return <pre>{token.text}</pre>;
		case "codespan":
			return <code>{token.text}</code>;
		case "strong":
			return <strong>{renderTokens(token.tokens)}</strong>;
		case "em":
			return <em>{renderTokens(token.tokens)}</em>;
		case "del":
			return <del>{renderTokens(token.tokens)}</del>;
		case "link":
		case "image":
			return renderLink(token);
		case "html":
			return token.block ? <p>{token.text.trimEnd()}</p> : token.text;
		case "br":
			return <br />;
		case "hr":
			return <hr />;
		case "space":
			return null;
		case "def":
			return <p>{token.raw.trimEnd()}</p>;
		default:
			return "tokens" in token && token.tokens ? renderTokens(token.tokens) : token.text;
	}
}

function renderMarkdown(text: string): ComponentChild {
	try {
		if (text.length <= MAX_MARKDOWN_LENGTH) return renderTokens(Lexer.lex(text));
	} catch {
		// Deep nesting overflowed the stack.
	}
	return <p>{text}</p>;
}

export function Markdown({ text }: { text: string }): JSX.Element {
	return useMemo(() => <div class="markdown">{renderMarkdown(text)}</div>, [text]);
}
