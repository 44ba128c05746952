// Real git repositories, for the tests of tasks.

import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";

const GIT_ENV = { PATH: process.env.PATH, GIT_CONFIG_GLOBAL: "/dev/null", GIT_CONFIG_NOSYSTEM: "1" };

export function runGit(directory, ...args) {
	const { success, stdout, stderr } = Bun.spawnSync(["git", "-C", directory, ...args], { env: GIT_ENV });
	if (!success) throw new Error(`git ${args.join(" ")} failed: ${stderr}`);
	return stdout.toString().trimEnd();
}

export function writeFiles(directory, files) {
	for (const [name, content] of Object.entries(files)) {
		mkdirSync(dirname(join(directory, name)), { recursive: true });
		writeFileSync(join(directory, name), content);
	}
}

export function commitAll(directory) {
	runGit(directory, "add", "--all");
	runGit(directory, "commit", "--message", "Add files");
}

/** Creates a repository with one commit of `files` on main. */
export function createRepository(directory, files = { "readme.txt": "one\n" }) {
	writeFiles(directory, files);
	runGit(directory, "init", "--initial-branch", "main");
	runGit(directory, "config", "user.name", "Test");
	runGit(directory, "config", "user.email", "test@example.test");
	commitAll(directory);
	return directory;
}

/** Returns everything that a task must not change in a checkout: its branch, commit, index and files. */
export const getCheckoutState = directory =>
	[
		runGit(directory, "status", "--porcelain=2", "--branch", "--untracked-files=all", "--ignored"),
		runGit(directory, "diff"),
	].join("\n");
