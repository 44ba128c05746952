// Runs git. No shell is involved, and no command here writes to the index or the files of the user's checkout.

import { copyFileSync, existsSync, mkdtempSync, rmSync, statSync, utimesSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { EXIT_CODES, UserError } from "../errors";
import type { GitSnapshot } from "../store/task";

/** Variables with which git would use another repository than the one in its working directory, as inside a hook. */
const REPOSITORY_VARIABLES = ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR"];

interface GitOptions {
	env?: Record<string, string>;
	/** Ends git once it has written more than this. The output is then incomplete. */
	maxBytes?: number;
}

export class GitError extends UserError {}

/** Returns git's stdout. Throws a `GitError` with its stderr if it fails. */
export async function runGit(directory: string, args: string[], { env, maxBytes }: GitOptions = {}): Promise<string> {
	if (!Bun.which("git")) throw new UserError("Tasks need git, which is not on PATH.", EXIT_CODES.missing);
	const inherited = Object.entries(process.env).filter(([name]) => !REPOSITORY_VARIABLES.includes(name));
	const child = Bun.spawn(["git", "--no-optional-locks", "-C", directory, ...args], {
		env: { ...Object.fromEntries(inherited), ...env },
		stdio: ["ignore", "pipe", "pipe"],
		maxBuffer: maxBytes,
	});
	const [stdout, stderr, exitCode] = await Promise.all([
		new Response(child.stdout).text(),
		new Response(child.stderr).text(),
		child.exited,
	]);
	if (exitCode === 0 || (maxBytes && child.signalCode)) return stdout;
	throw new GitError(`git ${args[0]} failed: ${stderr.trim() || `exit code ${exitCode}`}`);
}

/** Returns git's stdout less its final newline, or undefined if git fails. */
export async function queryGit(directory: string, args: string[]): Promise<string | undefined> {
	try {
		return (await runGit(directory, args)).replace(/\n$/, "");
	} catch (error) {
		if (error instanceof GitError) return undefined;
		throw error;
	}
}

/** Returns undefined outside a git repository, and before its first commit. */
export const findHeadCommit = (directory: string): Promise<string | undefined> =>
	queryGit(directory, ["rev-parse", "--verify", "HEAD^{commit}"]);

export const hasObject = async (directory: string, name: string): Promise<boolean> =>
	(await queryGit(directory, ["cat-file", "-e", name])) !== undefined;

/** Writes the working tree, untracked files included, as a git tree. It stages them in a copy of the index. */
export async function createGitSnapshot(directory: string): Promise<GitSnapshot | null> {
	const commit = await findHeadCommit(directory);
	if (!commit) return null;
	const indexPath = resolve(directory, (await queryGit(directory, ["rev-parse", "--git-path", "index"])) ?? "");
	const temporaryDirectory = mkdtempSync(join(tmpdir(), "omp-auto-resume-"));
	const env = { GIT_INDEX_FILE: join(temporaryDirectory, "index") };
	try {
		if (existsSync(indexPath)) {
			const { atime, mtime } = statSync(indexPath);
			copyFileSync(indexPath, env.GIT_INDEX_FILE);
			// git rehashes the files that are as new as the index, whose edits their size and mtime may not reveal.
			utimesSync(env.GIT_INDEX_FILE, atime, mtime);
		}
		// A path that cannot be staged, such as a nested repository with no commit, fails git after the rest are staged.
		await runGit(directory, ["add", "--all", "--ignore-errors"], { env }).catch(error => {
			if (!(error instanceof GitError) || /^fatal:/m.test(error.message.replace(/^git add failed: /, ""))) throw error;
		});
		return { commit, tree: (await runGit(directory, ["write-tree"], { env })).trim() };
	} finally {
		rmSync(temporaryDirectory, { recursive: true, force: true });
	}
}
