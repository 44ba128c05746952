// Formats untrusted text for display on one line.

const MAX_LINE_LENGTH = 300;

/** Returns `text` on one line, with no escape sequence, control character or bidirectional override. */
export function sanitizeLine(text: string): string {
	return Bun.stripANSI(text)
		.replace(/[\s\p{Cc}\p{Bidi_Control}]+/gu, " ")
		.trim();
}

/** Returns the first `MAX_LINE_LENGTH` characters of `text`, sanitized. */
export function truncateLine(text: string): string {
	const line = sanitizeLine(text.trimStart().slice(0, 10 * MAX_LINE_LENGTH));
	return line.length > MAX_LINE_LENGTH ? `${line.slice(0, MAX_LINE_LENGTH - 1).toWellFormed()}…` : line;
}

/** Returns the escape sequence of one code point, as in "\x1b" and "\u202e". */
export function escapeCharacter(character: string): string {
	const code = (character.codePointAt(0) ?? 0).toString(16);
	if (code.length > 4) return `\\u{${code}}`;
	return code.length <= 2 ? `\\x${code.padStart(2, "0")}` : `\\u${code.padStart(4, "0")}`;
}

/** Replaces the middle of a `text` that is over `maxLength` with " … ". It keeps `headLength` characters of the start. */
export function truncateMiddle(text: string, maxLength: number, headLength = maxLength / 2): string {
	if (text.length <= maxLength) return text;
	return `${text.slice(0, headLength)} … ${text.slice(headLength - maxLength)}`.toWellFormed();
}

/** Returns `text` on one line of about `MAX_LINE_LENGTH` characters. It keeps the end, which usually has the result. */
export function formatExcerpt(text: string): string {
	// The first truncation bounds the time of `sanitizeLine`.
	const line = sanitizeLine(truncateMiddle(text, 10 * MAX_LINE_LENGTH));
	return truncateMiddle(line, MAX_LINE_LENGTH, MAX_LINE_LENGTH / 3);
}

/** Returns "--model" for "--model=opus". */
export const getFlagName = (arg: string): string => arg.replace(/=.*/s, "");

/** Rounds down, so that only an exhausted window reads 100%. */
export const formatPercent = (percent: number): string => `${Math.floor(percent)}%`;
