// The dashboard's Launch: starts a new conversation in one directory, which need not be in the config.

import { isLive, type ListedSession } from "../registry/list";
import type { CommandResult } from "../session/command";
import { Config, editConfig } from "./config";
import { startNewConversation } from "./ensure-session";
import { hasPendingPrompt } from "./prompt-delivery";
import { findPane } from "./start";
import { requireTmux } from "./tmux";

interface LaunchOptions {
	/** Start an agent although another runs in the directory. */
	evenIfRunning?: boolean;
	/** Add the repository to the config, so that `up` starts it too. */
	remember?: boolean;
	/** Deliver the prompt or goal that `findPendingPrompt` returns. */
	withPrompt?: boolean;
}

/** Returns the configured prompt or goal of the repository at `path`, unless it has been delivered. */
export function findPendingPrompt(path: string): { kind: "prompt" | "goal"; text: string } | undefined {
	const repository = new Config().repositories.find(candidate => candidate.path === path);
	if (!repository || !hasPendingPrompt(repository)) return undefined;
	return repository.goal ? { kind: "goal", text: repository.goal } : { kind: "prompt", text: repository.prompt };
}

/** A stopped session keeps its name, so that `up <name>` still reopens it. */
function findUnusedName(name: string, path: string, all: ListedSession[]): string {
	const isUsed = (candidate: string) =>
		findPane(candidate, path)?.dead === false ||
		all.some(({ cwd, state, launch }) => cwd === path && state !== "ended" && launch?.name === candidate);
	let candidate = name;
	for (let suffix = 2; isUsed(candidate); suffix++) candidate = `${name}-${suffix}`;
	return candidate;
}

/** Never reopens or changes another session. `all` includes the sessions that have ended. */
export async function launchRepository(
	path: string,
	all: ListedSession[],
	{ evenIfRunning, remember, withPrompt }: LaunchOptions,
): Promise<CommandResult> {
	requireTmux();
	const running = all.filter(session => isLive(session) && session.cwd === path);
	if (running.length > 0 && !evenIfRunning) {
		return {
			ok: false,
			text: `An agent already runs in that directory: ${running.map(({ name }) => name).join(", ")}.`,
		};
	}
	const config = new Config();
	const isAdded = remember && !config.repositories.some(repository => repository.path === path);
	const configured = remember ? await editConfig(stored => stored.add(path)) : config.add(path);
	const name = findUnusedName(configured.name, path, all);
	const text = await startNewConversation(withPrompt ? configured : { ...configured, prompt: "", goal: "" }, name);
	return { ok: true, text: `${name}: ${text}.${isAdded ? ' It is now in the config, so "up" starts it too.' : ""}` };
}
