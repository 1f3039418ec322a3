// Makes a workspace, in a namespace where the person may.
import { useState } from "preact/hooks";
import { api, body, hasCode } from "../api/client.ts";
import type { Creatable } from "../state/creatable.ts";
import { fleet } from "../state/fleet.ts";
import { useQuery } from "../state/query.ts";
import { go, workspaceLink } from "../state/route.ts";
import type { Values } from "../ui/Button.tsx";
import { FormDialog } from "../ui/Dialog.tsx";
import { Checkbox, Field, Input } from "../ui/parts.tsx";
import { hasLeftData, LeftData, NAME } from "./naming.tsx";

const SCREENS = ["1280×800", "1440×900", "1920×1080", "1024×768", "412×915"];

/** Data that the gateway has found under a name. A sandbox may not take that of an ordinary workspace. */
interface Found {
  id: string;
  mayTake: boolean;
}

export function CreateDialog({ chosen, places }: { chosen: string; places: Creatable }) {
  // It is forgotten as soon as the person edits the name.
  const [found, setFound] = useState<Found>();
  const renamed = () => setFound(undefined);
  const usual = useQuery(() => body(api.GET("/v1/system"))).data?.default_namespace;
  const inUse = [...new Set(fleet.value?.map((workspace) => workspace.namespace ?? ""))];
  const fallback = chosen || (inUse.length === 1 && inUse[0]) || usual || "";

  const create = async (values: Values) => {
    const id = [values.text("namespace") || fallback, values.text("name")]
      .filter(Boolean)
      .join(".");
    const [width, height] = values.text("screen").split("×").map(Number);
    const asked = {
      name: id,
      start: values.has("start"),
      config: { width, height, profile: values.text("profile") || null },
      reuse_data: id === found?.id && values.has("reuse"),
    };
    // The workspace's own page shows the wait for its pod better.
    const params = { query: { wake: 0 as const } };
    try {
      go(workspaceLink((await body(api.POST("/v1/workspaces", { params, body: asked }))).id));
    } catch (cause) {
      const mayTake = hasCode(cause, "data_retained");
      if (!mayTake && !(hasCode(cause, "conflict") && (await hasLeftData(id)))) throw cause;
      if (mayTake && id === found?.id)
        throw new Error("Choose another name, or tick the box to take the old files and logins.", {
          cause,
        });
      setFound({ id, mayTake });
      return "stay";
    }
  };
  return (
    <FormDialog title="New workspace" verb="Create" submit={create}>
      <Input
        label="Name"
        name="name"
        hint="Lower-case letters, digits and hyphens."
        onInput={renamed}
        {...NAME}
      />
      <div class="pair">
        {places.anywhere ? (
          <AnyNamespace suggested={inUse} fallback={fallback} changed={renamed} />
        ) : (
          <OneNamespace among={places.namespaces} first={chosen} changed={renamed} />
        )}
        <Field label="Screen">
          <select name="screen">
            {SCREENS.map((size) => (
              <option key={size}>{size}</option>
            ))}
          </select>
        </Field>
      </div>
      <Input
        label="Browser profile"
        name="profile"
        placeholder="Its own"
        hint="It gets the logins that this profile already has, and shares each later sign-in and sign-out with its other workspaces."
        {...NAME}
        required={false}
      />
      <Checkbox name="start">Start it now, instead of at the first call</Checkbox>
      {found && <FoundData {...found} />}
    </FormDialog>
  );
}

function AnyNamespace({
  suggested,
  fallback,
  changed,
}: {
  suggested: string[];
  fallback: string;
  changed(): void;
}) {
  return (
    <>
      <Input
        label="Namespace"
        name="namespace"
        list="namespaces"
        placeholder={fallback}
        onInput={changed}
        {...NAME}
        required={false}
      />
      <datalist id="namespaces">
        {suggested.map((name) => (
          <option key={name} value={name} />
        ))}
      </datalist>
    </>
  );
}

function OneNamespace({
  among,
  first,
  changed,
}: {
  among: string[];
  first: string;
  changed(): void;
}) {
  // A select starts at its first option.
  const ordered = among.toSorted((a, b) => Number(b === first) - Number(a === first));
  return (
    <Field label="Namespace">
      <select name="namespace" onChange={changed}>
        {ordered.map((name) => (
          <option key={name}>{name}</option>
        ))}
      </select>
    </Field>
  );
}

function FoundData({ id, mayTake }: Found) {
  if (!mayTake)
    return <LeftData id={id} consequence="A sandbox may not have them, so choose another name." />;
  return (
    <LeftData
      id={id}
      consequence="They would come with this name, and anyone who uses the new workspace would have them. To start empty, choose another name."
    >
      <Checkbox name="reuse">Take the old files and logins</Checkbox>
    </LeftData>
  );
}
