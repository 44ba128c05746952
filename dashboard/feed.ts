// Polls the session list on behalf of all open pages, and gives each the changes since its cursor. With no request
// pending, it does nothing. A poll costs one `stat` per file, and unlike a file watcher cannot miss a change.

import { selectRecentHistory } from "../registry/history-selectors";
import { SessionList, type Snapshot } from "../registry/list";
import { getFileStamp } from "../store/files";
import { getTaskDatabaseStamp } from "../store/task-database";
import { DAY } from "../time";
import { createCard } from "./create-card";
import type { Card, PageState, Update } from "./model";

const POLL_INTERVAL_MS = 300;

interface CachedCard {
	card: Card;
	/** Changes whenever an input of `card` does. */
	stamp: string;
	/** The feed's version in which `card` last changed. */
	version: number;
}

export class Feed {
	/** Prefixes each cursor, so that a cursor from an earlier server gets the whole state. */
	readonly #cursorPrefix = `${crypto.randomUUID()}.`;
	#version = 0;
	#cards = new Map<string, CachedCard>();
	#sharedState: Omit<PageState, "cards"> = { order: [], accounts: [], problems: [], backlogStamp: "" };
	#refreshedAt = Number.NEGATIVE_INFINITY;
	#pendingRefresh?: Promise<void>;
	#nextPoll?: Promise<void>;

	constructor(
		readonly list = new SessionList(),
		private readonly waitForNextPoll: () => Promise<unknown> = () => Bun.sleep(POLL_INTERVAL_MS),
	) {}

	/** Returns the changes since `cursor`. If there are none, waits for one for up to `timeoutMs`. */
	async getUpdate(cursor: string | null, timeoutMs: number): Promise<Update> {
		const knownVersion = cursor?.startsWith(this.#cursorPrefix) ? Number(cursor.slice(this.#cursorPrefix.length)) : -1;
		const deadline = performance.now() + timeoutMs;
		if (knownVersion < 0 || performance.now() - this.#refreshedAt > POLL_INTERVAL_MS) await this.#refresh();
		while (knownVersion === this.#version && performance.now() < deadline) await this.#waitAndRefresh();

		const update = { now: Date.now(), cursor: `${this.#cursorPrefix}${this.#version}` };
		if (knownVersion === this.#version) return update;
		const cards = [...this.#cards.values()].filter(({ version }) => version > knownVersion).map(({ card }) => card);
		return { ...update, state: { ...this.#sharedState, cards } };
	}

	/** Lists the sessions with their last day of history, which is what a card shows. */
	readSnapshot(): Promise<Snapshot> {
		return this.list.read(selectRecentHistory(Date.now() - DAY));
	}

	#waitAndRefresh(): Promise<void> {
		this.#nextPoll ??= this.waitForNextPoll()
			.then(() => this.#refresh())
			.finally(() => {
				this.#nextPoll = undefined;
			});
		return this.#nextPoll;
	}

	#refresh(): Promise<void> {
		this.#pendingRefresh ??= this.#readState().finally(() => {
			this.#pendingRefresh = undefined;
			this.#refreshedAt = performance.now();
		});
		return this.#pendingRefresh;
	}

	async #readState(): Promise<void> {
		const { all, accounts, problems } = await this.readSnapshot();
		const [now, version] = [Date.now(), this.#version + 1];
		const cards = new Map<string, CachedCard>();
		for (const session of all) {
			if (session.state === "ended" && session.updatedAt < now - DAY) continue;
			const revision = session.file ? getFileStamp(session.file) : "";
			const stamp = `${session.stamp} ${revision}`;
			const cached = this.#cards.get(session.id);
			cards.set(
				session.id,
				cached?.stamp === stamp ? cached : { stamp, version, card: createCard(session, revision, now) },
			);
		}
		const sharedState = {
			order: [...cards.keys()],
			accounts,
			problems,
			backlogStamp: getTaskDatabaseStamp(this.list.dir),
		};
		const hasChangedCard = cards.values().some(card => card.version === version);
		if (hasChangedCard || !Bun.deepEquals(sharedState, this.#sharedState)) this.#version = version;
		[this.#cards, this.#sharedState] = [cards, sharedState];
	}
}
