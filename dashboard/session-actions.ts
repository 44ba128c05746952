// The actions that a card offers: when each applies, and what it does. page/card-actions.tsx has their buttons.

import { reopenOnRequest } from "../launch/reopen-on-request";
import { stopSession } from "../launch/stop";
import { controlSession } from "../registry/control";
import { isLive, type ListedSession } from "../registry/list";
import { isSaved } from "../registry/resume-command";
import type { CommandResult } from "../session/command";
import { addDismissal } from "../store/dismissals";
import type { SessionActionName } from "./model";

export interface ActionContext {
	storeDirectory: string;
	/** The request's JSON body. */
	body: Record<string, unknown>;
}

interface SessionAction {
	isAvailable(session: ListedSession): boolean;
	execute(session: ListedSession, context: ActionContext): Promise<CommandResult>;
}

const MODES_WITHOUT_MESSAGES = ["print", "json", "acp"];
const RETRY_MESSAGE = "continue";

export const canSendMessage = ({ process, mode }: ListedSession): boolean =>
	process === "running" && !MODES_WITHOUT_MESSAGES.includes(mode);

const isReopenable = (session: ListedSession): boolean => !isLive(session) && isSaved(session);
const hasFailed = ({ result }: ListedSession): boolean => result?.kind === "failed";

/** Whether it has a wait, or a prompt queue that a reopening has only offered. */
const isResumable = ({ wait, outcome }: ListedSession): boolean =>
	wait !== null || outcome?.decision.code === "queueOffered";

export const SESSION_ACTIONS: Record<SessionActionName, SessionAction> = {
	resume: {
		// omp starts no turn while a dialog is open.
		isAvailable: session => session.process === "running" && isResumable(session) && session.result?.kind !== "asking",
		execute: session => controlSession(session, { type: "resume" }),
	},
	continue: {
		isAvailable: session => session.state === "stopped" && isReopenable(session),
		execute: session => reopenOnRequest(session, { resume: true }),
	},
	retry: {
		isAvailable: session =>
			hasFailed(session) &&
			!(isLive(session) && isResumable(session)) &&
			(canSendMessage(session) || isReopenable(session)),
		execute: session =>
			isLive(session)
				? controlSession(session, { type: "send", text: RETRY_MESSAGE })
				: reopenOnRequest(session, { resume: true }),
	},
	reopen: {
		isAvailable: session => hasFailed(session) && isReopenable(session),
		execute: session => reopenOnRequest(session, { resume: false }),
	},
	cancel: {
		isAvailable: session =>
			session.state === "stopped" || (isLive(session) && isResumable(session) && session.process !== "suspended"),
		execute: session => controlSession(session, { type: "cancel" }),
	},
	dismiss: {
		isAvailable: ({ status }) => status.label === "failed",
		async execute({ id, key, result }, { storeDirectory }) {
			if (result) addDismissal(storeDirectory, { id, key, outcomeAt: result.at });
			return { ok: true, text: "Dismissed." };
		},
	},
	stop: {
		isAvailable: session => isLive(session) && session.launch !== null,
		async execute(session, { storeDirectory }) {
			// Stored first, so that the card is never under "Needs you" in between.
			addDismissal(storeDirectory, { id: session.id, key: session.key, outcomeAt: null });
			return stopSession(session);
		},
	},
};

const ACTION_NAMES = Object.keys(SESSION_ACTIONS) as SessionActionName[];

export const listAvailableActions = (session: ListedSession): SessionActionName[] =>
	ACTION_NAMES.filter(name => SESSION_ACTIONS[name].isAvailable(session));
