// Terminates a launched omp, and records who requested it.

import { controlSession } from "../registry/control";
import { type ListedSession, readSessions } from "../registry/list";
import type { CommandResult } from "../session/command";
import { SECOND } from "../time";
import { isRunningIn, pollSessions } from "./start";
import { killPane, listPanes, type Pane } from "./tmux";
import { updateRecord } from "./update-record";

const EXIT_TIMEOUT_MS = 10 * SECOND;

/** Kills `pane` and waits for omp to exit, so that a following `up` finds its work. Returns false on a timeout. */
export async function stopPane(pane: Pane, by: "user" | "down"): Promise<boolean> {
	const findPaneSession = (sessions: ListedSession[]) => sessions.find(session => isRunningIn(session, pane));
	const session = findPaneSession((await readSessions()).sessions);
	const isAcknowledged = session && (await controlSession(session, { type: "expectExit", by })).ok;
	killPane(pane);
	const hasEnded = await pollSessions(EXIT_TIMEOUT_MS, sessions => (findPaneSession(sessions) ? undefined : true));
	// Without `endedBy`, `up` would treat the stop as a crash and continue the work.
	if (session && !isAcknowledged && hasEnded) updateRecord(session, record => ({ ...record, endedBy: by }));
	return hasEnded ?? false;
}

export async function stopSession(session: ListedSession): Promise<CommandResult> {
	const pane = session.launch && listPanes().find(pane => isRunningIn(session, pane));
	if (!pane) return { ok: false, text: "Only a session that omp-auto-resume launched can be stopped from here." };
	if (await stopPane(pane, "user")) return { ok: true, text: "Stopped." };
	return { ok: false, text: "Its pane is closed, but omp is still shutting down." };
}
