// `resume`, `cancel` and `send`.

import { EXIT_CODES, UserError } from "../../errors";
import type { CommandAction } from "../../ipc/protocol";
import { formatCommandResult } from "../../presentation/wording";
import { controlSession, filterWaitingSessions } from "../../registry/control";
import { NO_HISTORY } from "../../registry/history-selectors";
import { type ListedSession, readSessions } from "../../registry/list";
import { findSession } from "../find-session";
import { printLine, printResult } from "../output";

async function sendAction(session: ListedSession, action: CommandAction): Promise<void> {
	const result = await controlSession(session, action);
	printResult(session.name, result.ok, formatCommandResult(result, Date.now()));
}

export async function runResumeOrCancel(
	type: "resume" | "cancel",
	query: string | undefined,
	{ all = false },
): Promise<void> {
	if (all === (query !== undefined)) throw new UserError("Name one session, or use --all.", EXIT_CODES.usage);
	const { all: sessions } = await readSessions(NO_HISTORY);
	const targets = query === undefined ? filterWaitingSessions(sessions, type) : [findSession(sessions, query)];
	if (targets.length === 0) printLine("No running session is waiting.");
	await Promise.all(targets.map(session => sendAction(session, { type })));
}

export async function runSend(query: string, words: string[], { queue = false } = {}): Promise<void> {
	const text = (words[0] === "--" ? words.slice(1) : words).join(" ");
	if (!text.trim()) throw new UserError("The message is empty.", EXIT_CODES.usage);
	await sendAction(findSession((await readSessions(NO_HISTORY)).all, query), { type: queue ? "queue" : "send", text });
}
