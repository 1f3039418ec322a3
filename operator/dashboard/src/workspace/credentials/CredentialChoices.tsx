// The boxes with which a person grants credentials to an agent. None is ticked at first.
import { explain, sentence } from "../../ui/format.ts";
import { Checkbox } from "../../ui/parts.tsx";
import { useCredentials } from "./query.ts";

/** The form around it gets the ticked names as `credentials`. It shows nothing in a workspace that has none. */
export function CredentialChoices({ workspace }: { workspace: string }) {
  const { data, error } = useCredentials(workspace);
  if (!data && error) {
    return (
      <p class="notice text" data-tone="urgent" role="status">
        The credentials could not be listed, so none can be granted. {explain(error)}
      </p>
    );
  }
  if (!data?.length) return null;
  return (
    <fieldset class="permissions credential-choices">
      <legend>Credentials</legend>
      <p class="muted small-print">The agent can sign in with those that you tick.</p>
      {data.map(({ name, origins, problem }) => (
        <Checkbox key={name} name="credentials" value={name}>
          <strong>{name}</strong> <span class="muted">{origins.join(", ")}</span>
          {problem && (
            <span class="problem small-print" data-tone="bad">
              {sentence(problem)}
            </span>
          )}
        </Checkbox>
      ))}
    </fieldset>
  );
}
