// Finds git repositories under a directory.

import { type Dirent, readdirSync } from "node:fs";
import { join } from "node:path";

const MAX_DEPTH = 4;

function listEntries(directory: string): Dirent[] {
	try {
		return readdirSync(directory, { withFileTypes: true });
	} catch {
		return [];
	}
}

function searchDirectory(directory: string, depth: number): string[] {
	const entries = listEntries(directory);
	const isRepository = entries.some(entry => entry.name === ".git");
	// The root is searched even if it is a repository, such as a home directory under git.
	if (isRepository && depth > 0) return [directory];
	const nestedRepositories = entries
		.filter(entry => depth < MAX_DEPTH && entry.isDirectory() && !/^(\.|node_modules$)/.test(entry.name))
		.flatMap(entry => searchDirectory(join(directory, entry.name), depth + 1));
	return isRepository ? [directory, ...nestedRepositories] : nestedRepositories;
}

/** Symlinks are not followed, so every result is under one of `directories`. */
export function findRepositories(directories: string[]): string[] {
	return [...new Set(directories.flatMap(directory => searchDirectory(directory, 0)))].sort();
}
