// The `/auto-resume` command and its completions.

import { formatLogEntry } from "../../presentation/wording";
import type { SessionCommand } from "../../session/command";
import { getSessionWaitView } from "../../session/selectors";
import { describeRepositorySettings } from "../../settings";
import { formatTime } from "../../time";
import type { SessionController } from "../session-controller";
import { runPreflightCheck } from "./preflight";
import { showToast } from "./toast";

const SHOWN_ENTRY_COUNT = 40;

interface Subcommand {
	description: string;
	/** Returns the text to show, if any. */
	run(controller: SessionController): Promise<string | undefined> | string;
}

function checkSession({ host, usageReader, settings, settingsProvider, runtime }: SessionController): Promise<string> {
	const waitView = getSessionWaitView(runtime.state);
	const repositoryNotes = describeRepositorySettings(settingsProvider.resolved);
	const settingProblems = settingsProvider.problems;
	return runPreflightCheck({ host, usageReader, settings, settingProblems, repositoryNotes, waitView });
}

function formatLog({ runtime }: SessionController): string {
	const now = Date.now();
	const lines = runtime.state.log
		.slice(-SHOWN_ENTRY_COUNT)
		.map(entry => `${formatTime(entry.at, now)}  ${formatLogEntry(entry, now)}`);
	return lines.length > 0 ? ["this session's log", ...lines].join("\n") : "nothing in this session's log yet.";
}

async function resumeNow({ commands }: SessionController): Promise<string> {
	return (await commands.execute({ type: "resume", awaitsResponse: false })).text;
}

/** Returns a `run` that shows only a failure, since the command's log entry has a toast of its own. */
function createQuietRunner(command: SessionCommand): Subcommand["run"] {
	return async ({ commands }) => {
		const { ok, text } = await commands.execute(command);
		return ok ? undefined : text;
	};
}

const SUBCOMMANDS = new Map<string, Subcommand>([
	["status", { description: "Check what could stall unattended work", run: checkSession }],
	["now", { description: "Resume without waiting any longer", run: resumeNow }],
	["cancel", { description: "End the wait", run: createQuietRunner({ type: "cancel" }) }],
	["on", { description: "Turn on for this session", run: createQuietRunner({ type: "setEnabled", enabled: true }) }],
	["off", { description: "Turn off for this session", run: createQuietRunner({ type: "setEnabled", enabled: false }) }],
	["log", { description: "What has happened in this session, and why", run: formatLog }],
]);

export function getCompletions(prefix: string): { value: string; label: string; description: string }[] | null {
	const typed = prefix.trim().toLowerCase();
	// An open list would take the Enter that is meant to run the command.
	if (SUBCOMMANDS.has(typed)) return null;
	const matches = [...SUBCOMMANDS].filter(([name]) => name.startsWith(typed));
	if (matches.length === 0) return null;
	return matches.map(([name, { description }]) => ({ value: name, label: name, description }));
}

export async function runCommand(controller: SessionController, args: string): Promise<void> {
	const { host } = controller;
	const subcommand = SUBCOMMANDS.get(args.trim().toLowerCase() || "status");
	if (!subcommand) return showToast(host, `use /auto-resume ${[...SUBCOMMANDS.keys()].join("|")}`, "warning");
	await controller.refreshSettings();
	const text = await subcommand.run(controller);
	if (text) showToast(host, text, "info");
}
