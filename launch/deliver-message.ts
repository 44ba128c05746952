// Delivers a prompt, a goal or a task's message to a session. The session ignores a `requestId` that it has accepted.

import { getEventTraits } from "../episode/event-traits";
import type { CommandAction } from "../ipc/protocol";
import { controlSession } from "../registry/control";
import type { ListedSession } from "../registry/list";

/** `failed`: omp accepted it, and the run ended on an error that no wait follows. */
type Delivery = { kind: "accepted" } | { kind: "unanswered" } | { kind: "rejected" | "failed"; reason: string };

export async function deliverMessage(
	session: ListedSession,
	action: CommandAction & { requestId: string },
): Promise<Delivery> {
	const { ok, kept, unanswered, decision, text } = await controlSession(session, action);
	if (kept && decision && getEventTraits(decision).outcome === "failed") return { kind: "failed", reason: text };
	if (ok || kept) return { kind: "accepted" };
	return unanswered ? { kind: "unanswered" } : { kind: "rejected", reason: text };
}
