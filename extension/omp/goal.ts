// omp pauses an active goal at startup, so resumed work would end after one run. The extension API does not say what
// paused a goal, so that is read from omp's session entries.

import type { SessionEntry } from "@oh-my-pi/pi-coding-agent";
import { pollUntil } from "../../async";
import { SECOND } from "../../time";
import { hasEntrySinceLastResponse, type SessionManager } from "../transcript";
import type { Host } from "./host";

/** omp is busy for a moment after its start and after a run. */
const MODE_CHANGE_POLLING = { timeoutMs: 4 * SECOND, intervalMs: 50 };

const isSessionActivation = (entry: SessionEntry): boolean =>
	entry.type === "custom" && entry.customType === "session_activation";

/** Whether the last mode change directly follows a start of omp, with no model response since. */
function wasPausedAtStartup(sessionManager: SessionManager): boolean {
	const branch = sessionManager.getBranch();
	const index = branch.findLastIndex(({ type }) => type === "mode_change");
	const previousEntry = branch
		.slice(0, index)
		.findLast(entry => isSessionActivation(entry) || entry.type === "mode_change" || entry.type === "message");
	return (
		previousEntry !== undefined &&
		isSessionActivation(previousEntry) &&
		hasEntrySinceLastResponse(sessionManager, ({ id }) => id === branch[index]?.id)
	);
}

/** Resumes a goal that omp paused at startup. A goal that the user paused stays paused. */
export async function unpauseGoal({ ctx }: Host): Promise<void> {
	const modes = ctx.sessionModes;
	if (modes?.getState().goal.status !== "paused" || !wasPausedAtStartup(ctx.sessionManager)) return;
	await modes.set({ mode: "goal", action: "resume" });
}

/** Enters goal mode with `objective`, in place of any earlier goal. Throws omp's reason if it refuses. */
export async function enterGoal({ ctx }: Host, objective: string): Promise<void> {
	const modes = ctx.sessionModes;
	if (!modes) throw new Error("only omp's terminal interface has a goal mode");
	const result = await pollUntil(async () => {
		const dropped = await modes.set({ mode: "goal", action: "drop" });
		const entered = dropped.ok ? await modes.set({ mode: "goal", action: "enter", objective }) : dropped;
		return entered.ok || entered.code !== "busy" ? entered : undefined;
	}, MODE_CHANGE_POLLING);
	if (!result?.ok) throw new Error(result?.message ?? "omp was too busy to enter goal mode");
}
