//! The one way in. Every call is looked up, coerced, checked, run and clipped here, and gets one result.

use super::catalogue::{Entry, Handler};
use super::{Arguments, Context, Outcome, State, Toolbox, untrusted};
use crate::event::{Event, Frontend};
use crate::formats::json;
use crate::gate::{Caller, Effect, Failure, Gate};
use crate::memory::permissions::Permissions;
use crate::message::{Ending, Message, ToolCall};
use crate::{llm, text};

/// Room past the output limit for a tool's own notice of how to get the rest.
const NOTICE_BYTES: usize = 400;

/// What the toolbox borrows for one call.
type Lent<'a> = (&'a mut Gate, &'a mut llm::Connection);

impl Toolbox {
    /// Runs the call between its `Call` and `Result` events.
    pub fn call(
        &mut self,
        (gate, connection): Lent,
        call: &ToolCall,
        state: &mut State,
        frontend: &mut dyn Frontend,
    ) -> Message {
        let entry = self.find(&call.name);
        let (id, name) = (&*call.id, entry.as_ref().map_or(&*call.name, |entry| &entry.name));
        frontend.show(Event::Call { id, name, arguments: &call.arguments });
        let outcome = match (&entry, &call.fault) {
            _ if frontend.cancelled() => Err(Failure::Cancelled),
            (_, Some(fault)) => Err(fault.as_str().into()),
            (None, None) => Err(self.no_such_tool(gate, &call.name).into()),
            (Some(entry), None) => {
                std::mem::swap(&mut gate.grants, &mut state.grants);
                let granted = (gate.grants.tools.len(), gate.grants.commands.len());
                let outcome = self.run((gate, connection), entry, call, state, frontend);
                if frontend.take_wish_to_keep() {
                    Self::keep_grants_since(gate, granted, frontend);
                }
                std::mem::swap(&mut gate.grants, &mut state.grants);
                gate.end_call(&mut Caller { call_id: id, tool: name, frontend });
                outcome
            }
        };
        if let Err(Failure::Blocked(reason)) = &outcome {
            frontend.show(Event::Danger(reason));
        }
        let (text, ending) = describe(outcome);
        let printed = std::mem::take(&mut state.interrupted_output);
        let text = if printed.is_empty() { text } else { format!("{printed}\n{text}") };
        let text = clip(text, state.output_limit);
        frontend.show(Event::Result { id, name, text: &text, ending });
        Message::result(id, text, ending)
    }

    /// Makes the newest "always" answers hold in this project from now on.
    fn keep_grants_since(gate: &mut Gate, (tools, commands): (usize, usize), frontend: &mut dyn Frontend) {
        let Gate { grants, settings, .. } = gate;
        let added = Permissions {
            tools: grants.tools.split_off(tools),
            commands: grants.commands.split_off(commands),
        };
        settings.allow_tools.extend_from_slice(&added.tools);
        settings.allow_commands.extend_from_slice(&added.commands);
        if let Err(problem) = added.add_to_project(&settings.root) {
            frontend.show(Event::Warning(&problem));
        }
    }

    fn run(
        &mut self,
        (gate, connection): Lent,
        entry: &Entry,
        call: &ToolCall,
        state: &mut State,
        frontend: &mut dyn Frontend,
    ) -> Outcome {
        gate.permits(entry.effect)?;
        let misuse = |problem: String| format!("{problem}. Call it as {}.", entry.signature());
        let mut arguments = (json::parse_lenient(&call.arguments).map_err(|error| error.message))
            .and_then(|given| match entry.handler {
                Handler::BuiltIn(_) => Arguments::coerce(given, &entry.schema),
                Handler::Mcp => self.mcp.arguments(&entry.name, given).map(Arguments::unchecked),
            })
            .map_err(misuse)?;
        if matches!(entry.handler, Handler::BuiltIn(_)) {
            // Without it, the call could do something other than what the model meant.
            if let Some(name) = arguments.undeclared(&entry.schema).filter(|_| entry.effect != Effect::Reads)
            {
                return Err(misuse(format!("there is no parameter {name}, so nothing was done")).into());
            }
            arguments.respell_paths(&|path| super::files::as_saved(gate, path));
        }
        let groups = self.groups(gate);
        let mut context = Context {
            caller: Caller { call_id: &call.id, tool: &entry.name, frontend },
            gate,
            settings: &self.settings,
            skills: &self.skills,
            groups: &groups,
            declarations: &self.declarations,
            model: connection,
            output_limit: state.output_limit,
            in_conversation: state.in_conversation,
            state,
        };
        match entry.handler {
            Handler::BuiltIn(tool) => (tool.run)(&arguments, &mut context),
            Handler::Mcp => {
                context.consent(entry.effect, &format!("Call {} with {:#}", entry.name, arguments.all()))?;
                let result = self.mcp.call(&entry.name, arguments.all(), context.caller.frontend);
                result.map(|text| untrusted("mcp", &text)).map_err(|text| untrusted("mcp", &text).into())
            }
        }
    }
}

fn clip(result: String, limit: usize) -> String {
    if result.len() <= limit + NOTICE_BYTES {
        return result;
    }
    let kept = text::clip_middle(&result, limit);
    format!("{kept}\n[Cut to fit the window. To see the rest, ask for a smaller part.]")
}

/// The text for the model, and how the call ended.
pub fn describe(outcome: Outcome) -> (String, Ending) {
    match outcome {
        Ok(text) if text.is_empty() => ("(empty)".into(), Ending::Succeeded),
        Ok(text) => (text, Ending::Succeeded),
        Err(Failure::Error(cause) | Failure::Blocked(cause)) => (format!("Error: {cause}"), Ending::Failed),
        Err(Failure::Declined(reason)) if reason.is_empty() => {
            ("The user declined this, so nothing was done. Do not try it another way.".into(), Ending::Declined)
        }
        Err(Failure::Declined(reason)) => {
            (format!("The user declined this, so nothing was done, and says: {reason}"), Ending::Declined)
        }
        Err(Failure::Unattended) => (
            "Declined: this needs the user's consent and nobody can be asked (--yes gives it). Nothing was done."
                .into(),
            Ending::Unattended,
        ),
        Err(Failure::Simulated(plan)) => (format!("Dry run, so this was only simulated: {plan}"), Ending::Simulated),
        Err(Failure::Cancelled) => ("Interrupted by the user.".into(), Ending::Cancelled),
    }
}
