// Shell commands that are shown for the user to paste. Nothing here is ever run.

/** Quotes `word` for a POSIX shell, unless it needs no quotes. */
export function quoteShellWord(word: string): string {
	return /^[\p{L}\p{N}_./@:=,+%-]+$/u.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}

export const formatShellCommand = (words: string[]): string => words.map(quoteShellWord).join(" ");
