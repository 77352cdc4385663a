import { useId, useRef } from "preact/hooks";
import type { Option } from "../words";
import { useAction } from "./actions";
import { Alert, Opener } from "./bits";
import type { IconName } from "./Icon";

export interface Field {
  name: string;
  label: string;
  kind?: "text" | "password" | "number" | "area" | "checkbox" | "select" | "several" | "file";
  value?: string;
  options?: Option[];
  ticked?: string[];
  /** By default, all but boxes are. */
  required?: boolean;
  most?: number;
  hint?: string;
}

function Control({ field, id }: { field: Field; id: string }) {
  const { name, kind = "text", value, options = [] } = field;
  const shared = { id, name, required: field.required ?? kind != "checkbox" };
  if (kind == "area") return <textarea {...shared} rows={4} defaultValue={value} placeholder={field.hint} />;
  if (kind == "checkbox") return <input {...shared} type="checkbox" defaultChecked={!!value} />;
  if (kind != "select") {
    return (
      <input
        {...shared}
        type={kind as "text"}
        defaultValue={value}
        maxLength={field.most}
        placeholder={field.hint}
        autocomplete="off"
      />
    );
  }
  return (
    <select {...shared}>
      {options.map(([each, label]) => (
        <option value={each} ref={(option) => void (option && (option.defaultSelected = each == value))}>
          {label}
        </option>
      ))}
    </select>
  );
}

interface Props {
  fields: Field[];
  submit: string;
  /**
   * It gets text by name, a list for `several`, and a File for `file`. A box that is not ticked is absent.
   * `changed` has just the fields that were touched: the others may have been changed elsewhere meanwhile.
   */
  run: (given: Record<string, any>, changed: Record<string, any>) => Promise<unknown>;
  inline?: boolean;
  keeps?: boolean;
}

export function Form(props: Props) {
  const { busy, error, act } = useAction();
  const prefix = useId();
  const touched = useRef(new Set<unknown>()).current;
  async function submit(event: SubmitEvent) {
    event.preventDefault();
    const form = event.currentTarget as HTMLFormElement;
    const data = new FormData(form);
    const given = props.fields.map(({ name, kind }) => [name, kind == "several" ? data.getAll(name) : data.get(name)]);
    const changed = given.filter(([name]) => touched.has(name));
    if (!(await act(() => props.run(Object.fromEntries(given), Object.fromEntries(changed))))) return;
    touched.clear();
    if (!props.keeps) form.reset();
  }
  return (
    <form
      class={props.inline ? "form inline" : "form"}
      onSubmit={submit}
      onInput={({ target }) => touched.add((target as HTMLInputElement).name)}
    >
      {props.fields.map((field) =>
        field.kind == "several" ? (
          <fieldset hidden={!field.options?.length}>
            <legend>{field.label}</legend>
            {field.options?.map(([value, label]) => (
              <label class="tick">
                <input type="checkbox" name={field.name} value={value} defaultChecked={field.ticked?.includes(value)} />
                <bdi>{label}</bdi>
              </label>
            ))}
          </fieldset>
        ) : (
          <div class={field.kind == "checkbox" ? "tick reversed" : "field"}>
            <label for={prefix + field.name}>{field.label}</label>
            <Control field={field} id={prefix + field.name} />
          </div>
        ),
      )}
      <button class="primary" aria-busy={busy}>
        {props.submit}
      </button>
      {error && <Alert text={error} />}
    </form>
  );
}

/** A button that opens a form in a dialog, which closes once `run` has succeeded. */
export const FormOpener = ({ title, icon, run, ...form }: Props & { title: string; icon?: IconName }) => (
  <Opener title={title} icon={icon}>
    {(close) => <Form {...form} run={(...given) => run(...given).then(close)} />}
  </Opener>
);
