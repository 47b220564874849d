import { useState } from "react";
import { wasRefused } from "../api/client";
import { Button, Field, Ticked } from "../ui";
import { stopTyping } from "../ui/keys";
import logo from "./logo.svg";
import { signIn } from "./session";

const FOR_ANYONE = "Enter your own token, or the link that `lattice serve` printed.";
const FOR_REVIEWERS = "To see what waits for you, enter the token or the link that you were given.";

export function SignIn() {
  const [text, setText] = useState("");
  const refusal =
    wasRefused.useValue() &&
    "That token is not this server's, or has been revoked. If the server was restarted, use its new link.";
  return (
    <main className="alone">
      <form
        className="card"
        onSubmit={(event) => {
          event.preventDefault();
          stopTyping();
          signIn(text);
        }}
      >
        <img src={logo} alt="" width={36} height={36} />
        <h1>Sign in to Lattice Studio</h1>
        <p className="muted">
          <Ticked
            text={`${location.pathname.startsWith("/review") ? FOR_REVIEWERS : FOR_ANYONE} You stay signed in on this device.`}
          />
        </p>
        <Field label="Token or link" error={refusal && <span role="alert">{refusal}</span>}>
          {(control) => (
            <input
              {...control}
              type="password"
              autoComplete="current-password"
              required
              value={text}
              onChange={(event) => setText(event.target.value)}
            />
          )}
        </Field>
        <Button type="submit" kind="primary">
          Sign in
        </Button>
      </form>
    </main>
  );
}
