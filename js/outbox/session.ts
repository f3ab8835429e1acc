// The last user to sign in to an API, in any tab. A tab's `scope` can be stale while the cookie that
// its requests carry has changed, so a tab sends only while this record agrees with its own scope.

import { getResult, type Stores } from './database.js'
import { VERSION } from './record.js'

/** Records that `scope` has signed in or, if it is empty, that nobody is signed in. */
export function writeSession({ sessions }: Stores, apiHash: number, scope: string): void {
  sessions.put({ version: VERSION, scope }, apiHash)
}

export async function isSignedIn(
  { sessions }: Stores,
  user: { apiHash: number; scope: string },
): Promise<boolean> {
  const session: { scope?: unknown } | undefined = await getResult(sessions.get(user.apiHash))
  return (session?.scope ?? user.scope) === user.scope
}
