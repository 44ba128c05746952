// Private files, written atomically.

import { mkdirSync, renameSync, rmSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { type Format, readStored } from "./format";

/** Returns the directory of all stored files, apart from the config and the entries in omp's session files. */
export function getStoreDirectory(agentDirectory: string): string {
	return join(agentDirectory, "auto-resume");
}

export function createPrivateDirectory(path: string): void {
	mkdirSync(path, { recursive: true, mode: 0o700 });
}

export function writePrivateFile(path: string, text: string): void {
	createPrivateDirectory(dirname(path));
	const temporaryPath = `${path}.${process.pid}.tmp`;
	try {
		writeFileSync(temporaryPath, text, { mode: 0o600 });
		renameSync(temporaryPath, path);
	} catch (error) {
		rmSync(temporaryPath, { force: true });
		throw error;
	}
}

export function writeJson<T extends { version: number }>(path: string, value: T): void {
	writePrivateFile(path, JSON.stringify(value));
}

/** Updates a file that can be rebuilt. A damaged one counts as missing, and one from a later release is not changed. */
export function updateJson<T extends { version: number }>(
	format: Format<T>,
	path: string,
	update: (stored: T | undefined) => T,
): void {
	const stored = readStored(format, path);
	if (stored.kind !== "later") writeJson(path, update(stored.kind === "ok" ? stored.value : undefined));
}

/** Returns a string that changes whenever the file does, or an empty string if the file is missing. */
export function getFileStamp(path: string): string {
	try {
		const stats = statSync(path, { throwIfNoEntry: false });
		return stats ? `${stats.ino} ${stats.size} ${stats.mtimeMs}` : "";
	} catch {
		return "";
	}
}

/** Returns a reader that calls `read` again only when `getStamp` has changed. */
export function cacheByStamp<T>(getStamp: () => string, read: (previous: T | undefined) => T): () => T {
	let cached: { stamp: string; value: T } | undefined;
	return () => {
		const stamp = getStamp();
		if (cached?.stamp !== stamp) cached = { stamp, value: read(cached?.value) };
		return cached.value;
	};
}
