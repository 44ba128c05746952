// An in-memory omp session file, which the real journal reads when the session is opened.

import { readJournal } from "../../extension/journal";
import { isLastRunComplete } from "../../extension/transcript";
import { ENTRY_TYPE, serializePromptChanges } from "../../store/session-entry";

export const SESSION_ID = "session";

/** Implements the part of omp's session manager that the journal uses. It has one branch. */
export class SessionFile {
	/** The latest snapshot that was saved. */
	snapshot;
	#entries = [];

	getSessionId = () => SESSION_ID;
	getSessionFile = () => undefined;
	getEntries = () => this.#entries;
	getBranch = () => this.#entries;
	getLeafEntry = () => this.#entries.at(-1);
	getEntry = id => this.#entries[Number(id)];

	appendMessage(message) {
		this.#append({ type: "message", message });
	}

	save({ snapshot, prompts }) {
		this.snapshot = snapshot ?? this.snapshot;
		const data = {
			version: 3,
			session: SESSION_ID,
			state: snapshot,
			prompts: prompts && serializePromptChanges(prompts),
		};
		this.#append({ type: "custom", customType: ENTRY_TYPE, data });
	}

	/** Returns the `StoredSession` that a new process finds. */
	load({ wasCutOff, lastOutcome }) {
		this.#entries = JSON.parse(JSON.stringify(this.#entries));
		const { snapshot, prompts, acceptedPrompts, parseError } = readJournal(this);
		if (parseError) throw new Error(`The journal is unreadable: ${JSON.stringify(parseError)}`);
		return {
			snapshot,
			prompts,
			acceptedPromptIds: acceptedPrompts.map(({ id }) => id),
			otherBranchPromptIds: [],
			lostTexts: [],
			log: [],
			isCancelled: false,
			wasCutOff,
			lastOutcome: snapshot.wait ? undefined : lastOutcome,
			isLastRunComplete: isLastRunComplete(this),
		};
	}

	#append(entry) {
		entry.id = String(this.#entries.length);
		entry.parentId = this.#entries.at(-1)?.id;
		this.#entries.push(entry);
	}
}
