// omp's --plan-yolo starts a read-only planning phase at every start, even in a session that is implementing its plan.

import { readEntriesFromEnd } from "../store/omp-session-file";
import { removeFlags } from "./flags";

const PLAN_YOLO = "--plan-yolo";
/** The `customType` of the message with which omp ends the planning phase. */
const HANDOFF_MESSAGE_TYPE = "plan-yolo-handoff";

/** Removes the plan-yolo flags if the plan in `sessionFile` is approved. A session that is still planning keeps them. */
export function removeCompletedPlanYolo(flags: string[], sessionFile: string): string[] {
	if (!flags.includes(PLAN_YOLO)) return flags;
	const isApproved = readEntriesFromEnd(sessionFile, Infinity).some(entry => entry.customType === HANDOFF_MESSAGE_TYPE);
	return isApproved ? removeFlags(flags, [PLAN_YOLO], ["--plan-yolo-into"]) : flags;
}
