// Reads omp's session file from its end, so that the cost does not depend on its size, and appends to it.

import { appendFileSync, closeSync, fstatSync, openSync, readSync } from "node:fs";
import { redactSecrets } from "../secrets";

export interface FileEntry {
	type: string;
	id?: string;
	parentId?: string | null;
	/** Set on an entry that is off the active branch: the leaf of that branch. */
	activeLeafId?: string | null;
	timestamp?: string;
	customType?: string;
	data?: unknown;
	message?: FileMessage;
	usage?: FileUsage;
}

interface FileUsage {
	cost?: { total?: number };
}

interface FileMessage {
	role?: string;
	content?: unknown;
	errorMessage?: string;
	attribution?: string;
	toolName?: string;
	usage?: FileUsage;
	/** The result of a `task` call has `results`, one for each subagent, and `usage`. That of a `todo` call has `phases`. */
	details?: { results?: { exitCode?: number }[]; usage?: FileUsage; phases?: { tasks?: { status?: string }[] }[] };
}

const CHUNK_BYTES = 64 * 1024;
const NEWLINE = 10;

/** Redacts the providers' errors that omp stores verbatim: the message's own, and those of subagents that failed. */
function redactErrors(message: FileMessage): void {
	if (message.errorMessage) message.errorMessage = redactSecrets(message.errorMessage);
	const hasFailedSubagent =
		message.toolName === "task" && message.details?.results?.some(({ exitCode }) => exitCode !== 0);
	if (!hasFailedSubagent || !Array.isArray(message.content)) return;
	for (const block of message.content) block.text &&= redactSecrets(block.text);
}

function parseEntry(lineChunks: Buffer[]): FileEntry | undefined {
	try {
		const entry = JSON.parse(Buffer.concat(lineChunks).toString());
		if (entry?.message) redactErrors(entry.message);
		return typeof entry?.type === "string" ? entry : undefined;
	} catch {
		// omp may be part-way through writing the last line.
		return undefined;
	}
}

/** Yields the entries in the last `maxBytes` of the file, newest first. */
export function* readEntriesFromEnd(path: string, maxBytes: number): Generator<FileEntry> {
	const fd = openSync(path, "r");
	try {
		const { size } = fstatSync(fd);
		let lineChunks: Buffer[] = [];
		for (let end = size; end > 0 && size - end < maxBytes; end -= CHUNK_BYTES) {
			const start = Math.max(0, end - CHUNK_BYTES);
			let chunk = Buffer.alloc(end - start);
			readSync(fd, chunk, 0, chunk.length, start);
			if (start === 0) chunk = Buffer.concat([Buffer.of(NEWLINE), chunk]);
			for (
				let newlineIndex = chunk.lastIndexOf(NEWLINE);
				newlineIndex >= 0;
				newlineIndex = chunk.lastIndexOf(NEWLINE)
			) {
				const entry = parseEntry([chunk.subarray(newlineIndex + 1), ...lineChunks]);
				if (entry) yield entry;
				lineChunks = [];
				chunk = chunk.subarray(0, newlineIndex);
			}
			lineChunks.unshift(chunk);
		}
	} finally {
		closeSync(fd);
	}
}

/** Returns the id of the entry that omp selects as the leaf when it opens the file. */
function readLeafId(path: string): string | null {
	const last = readEntriesFromEnd(path, Number.POSITIVE_INFINITY).find(({ parentId }) => parentId !== undefined);
	return (last?.activeLeafId === undefined ? last?.id : last.activeLeafId) ?? null;
}

/** Appends a custom entry to the active branch. Call only while no omp has the session open. */
export function appendCustomEntry(path: string, customType: string, data: unknown): void {
	const entry: FileEntry = {
		type: "custom",
		customType,
		data,
		id: crypto.randomUUID().slice(0, 8),
		parentId: readLeafId(path),
		timestamp: new Date().toISOString(),
	};
	// The leading newline ends a partial line that a killed omp may have left. omp skips blank lines.
	appendFileSync(path, `\n${JSON.stringify(entry)}\n`);
}
