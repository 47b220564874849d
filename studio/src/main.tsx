import "./styles/tokens.css";
import "./styles/base.css";
import "./ui/ui.css";
import "./frame/frame.css";
import { StrictMode } from "react";
import { createRoot } from "react-dom/client";
import { App } from "./frame/App";
import { takeTokenFromAddress } from "./frame/session";

takeTokenFromAddress();
addEventListener("hashchange", takeTokenFromAddress);

createRoot(document.getElementById("root") as HTMLElement).render(
  <StrictMode>
    <App />
  </StrictMode>,
);
