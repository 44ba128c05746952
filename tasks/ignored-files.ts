// Finds the git-ignored files that would be lost with a worktree. git deletes them with no warning.

import { existsSync, lstatSync, readdirSync, readFileSync, statSync } from "node:fs";
import { basename, join } from "node:path";
import { runGit } from "./git";

/** Directories that a package manager or an interpreter rebuilds. */
const CACHE_DIRECTORY_NAMES = ["node_modules", "__pycache__"];
/** Files that mark their directory as a cache, as Cargo and pytest do, or as a Python virtual environment. */
const CACHE_MARKER_NAMES = ["CACHEDIR.TAG", "pyvenv.cfg"];
const IGNORED_STATUS_PREFIX = "!! ";

function isCacheDirectory(path: string): boolean {
	return (
		CACHE_DIRECTORY_NAMES.includes(basename(path)) || CACHE_MARKER_NAMES.some(name => existsSync(join(path, name)))
	);
}

/** Whether `path` has a file that is neither in a cache nor equal to its counterpart at `checkoutPath`. */
function hasUniqueContent(path: string, checkoutPath: string): boolean {
	try {
		const stats = lstatSync(path);
		if (stats.isDirectory()) {
			if (isCacheDirectory(path)) return false;
			return readdirSync(path).some(name => hasUniqueContent(join(path, name), join(checkoutPath, name)));
		}
		if (!stats.isFile()) return false;
		return stats.size !== statSync(checkoutPath).size || !readFileSync(path).equals(readFileSync(checkoutPath));
	} catch {
		// `checkoutPath` is missing, or one of the two cannot be read.
		return true;
	}
}

/** Returns the ignored paths, relative to `worktree`, whose content is neither a cache nor a copy from the checkout. */
export async function listUniqueIgnoredPaths(worktree: string, repositoryPath: string): Promise<string[]> {
	const checkoutRoot = join(repositoryPath, (await runGit(repositoryPath, ["rev-parse", "--show-cdup"])).trim());
	const status = await runGit(worktree, ["status", "--porcelain", "-z", "--untracked-files", "--ignored=matching"]);
	return status
		.split("\0")
		.filter(entry => entry.startsWith(IGNORED_STATUS_PREFIX))
		.map(entry => entry.slice(IGNORED_STATUS_PREFIX.length))
		.filter(path => hasUniqueContent(join(worktree, path), join(checkoutRoot, path)));
}
