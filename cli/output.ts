// Terminal output. Text from a user or a file passes through `escapeControls`.

import { styleText as applyStyle } from "node:util";
import { EXIT_CODES } from "../errors";
import { escapeCharacter } from "../text";

export type Style = "bold" | "dim" | "red" | "green" | "yellow";
export type Cell = string | { text: string; style?: Style };

const MIN_WIDTH = 10;

/** Escapes control characters and direction overrides, which a terminal would otherwise interpret. */
export function escapeControls(text: string): string {
	return text.replace(/[\p{Cc}\p{Bidi_Control}\p{Zl}\p{Zp}]/gu, escapeCharacter);
}

/** For each style, its opening and closing sequences. `applyStyle` checks the terminal's support at every call. */
const styleSequences: Partial<Record<Style, string[]>> = {};

export function styleText(style: Style | undefined, text: string): string {
	if (!style) return text;
	styleSequences[style] ??= applyStyle(style, "\0").split("\0");
	return styleSequences[style].join(text);
}

export function printLine(text: string): void {
	console.log(escapeControls(text));
}

// Not console.error, which Bun colours red.
export function printError(text: string): void {
	process.stderr.write(`${escapeControls(text)}\n`);
}

/** Prints the result for one of several targets. A failure sets the exit code. */
export function printResult(name: string, ok: boolean, text: string): void {
	(ok ? printLine : printError)(`${name}: ${text}`);
	if (!ok) process.exitCode = EXIT_CODES.failed;
}

function truncateToWidth(text: string, width: number, keepEnd: boolean): string {
	if (Bun.stringWidth(text) <= width) return text;
	const chars = [...text].slice(keepEnd ? -2 * width : 0, keepEnd ? undefined : 2 * width);
	while (Bun.stringWidth(chars.join("")) >= width) keepEnd ? chars.shift() : chars.pop();
	return keepEnd ? `…${chars.join("")}` : `${chars.join("")}…`;
}

/** Returns the terminal columns after `indent`, or undefined in a pipe, where nothing is truncated or wrapped. */
function getAvailableWidth(indent: string): number | undefined {
	return process.stdout.columns ? Math.max(MIN_WIDTH, process.stdout.columns - indent.length) : undefined;
}

export function formatLine(text: string, indent: string): string {
	const width = getAvailableWidth(indent);
	return indent + (width ? truncateToWidth(escapeControls(text), width, false) : escapeControls(text));
}

export function wrapText(text: string, indent: string): string[] {
	const width = getAvailableWidth(indent);
	const lines = width ? Bun.wrapAnsi(escapeControls(text), width, { hard: true }) : escapeControls(text);
	return lines.split("\n").map(line => indent + line);
}

const getCellText = (cell: Cell): string => escapeControls(typeof cell === "string" ? cell : cell.text);

type FlexibleColumn = { column: number; keepEnd?: boolean };

export function getColumnWidths(rows: Cell[][], flexible: FlexibleColumn[] = []): number[] {
	const widths: number[] = [];
	for (const row of rows) {
		row.forEach((cell, column) => {
			widths[column] = Math.max(widths[column] ?? 0, Bun.stringWidth(getCellText(cell)));
		});
	}
	const getWidth = (column: number) => widths[column] ?? 0;
	let excess = widths.reduce((sum, width) => sum + width + 2, -2) - (process.stdout.columns || Infinity);
	for (; excess > 0; excess--) {
		const [widest] = flexible.toSorted((a, b) => getWidth(b.column) - getWidth(a.column));
		if (!widest || getWidth(widest.column) <= MIN_WIDTH) break;
		widths[widest.column] = getWidth(widest.column) - 1;
	}
	return widths;
}

/** Returns `cell` escaped and styled. With a `width`, it is also truncated or padded to that. */
export function formatCell(cell: Cell, width?: number, keepEnd = false): string {
	const escaped = getCellText(cell);
	const text = width === undefined ? escaped : truncateToWidth(escaped, width, keepEnd);
	const padding = width === undefined ? "" : " ".repeat(width - Bun.stringWidth(text));
	return styleText(text && typeof cell !== "string" ? cell.style : undefined, text) + padding;
}

export const joinCells = (cells: string[]): string => cells.join("  ").trimEnd();

/** On a terminal, the `flexible` columns shrink to fit. A column of paths keeps their ends. */
export function formatTable(rows: Cell[][], flexible: FlexibleColumn[] = []): string[] {
	const widths = getColumnWidths(rows, flexible);
	const keepsEnd = widths.map((_, index) => flexible.some(({ column, keepEnd }) => column === index && keepEnd));
	return rows.map(row => joinCells(row.map((cell, column) => formatCell(cell, widths[column], keepsEnd[column]))));
}
