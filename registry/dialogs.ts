// Reads a session's open dialogs over its control socket. Its record has only one line of each.

import { UserError } from "../errors";
import type { OpenDialog } from "../session/dialog";
import { controlSession } from "./control";
import type { ListedSession } from "./types";

/** Throws a `UserError` if the session's omp does not respond. */
export async function readOpenDialogs(session: ListedSession): Promise<OpenDialog[]> {
	const { dialogs, text } = await controlSession(session, { type: "listDialogs" });
	if (!dialogs) throw new UserError(text);
	return dialogs;
}
