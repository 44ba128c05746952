// The session that the URL's fragment links to, as in the `#session=<id>` of a push.

import { Observable } from "./observable";

/** A new object for each navigation, so that a second link to the same session scrolls to it again. */
export const linkedSession = new Observable<{ id: string } | undefined>(undefined);

function readFragment(): void {
	const id = new URLSearchParams(location.hash.slice(1)).get("session");
	if (!id) return;
	linkedSession.set({ id });
	// Without this, the next link to the same session would fire no `hashchange`.
	history.replaceState(null, "", location.pathname + location.search);
}

window.addEventListener("hashchange", readFragment);
readFragment();
