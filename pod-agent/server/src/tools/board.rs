//! The `board_` tools.

use agora_api::tools::team::{BoardPost, BoardRead};
use agora_api::{Board, Claim, Post, PostKind, Result, ToolOutput};
use agora_outline::quote;
use jiff::Timestamp;

use super::{Session, TEXT_BYTES, fit};
use crate::caller::own_cursor;

impl Session {
    pub(super) fn read_board(&self, BoardRead { topic, since }: &BoardRead) -> ToolOutput {
        let wanted = |name: &str| {
            topic
                .as_ref()
                .is_none_or(|topic| name.starts_with(topic.trim()))
        };
        let team = &self.workspace.ledger.read().team;
        // A bare claim or release says nothing that the list of claims does not.
        let posts = team.posts().filter(|post| {
            post.id > since.unwrap_or_default() && wanted(&post.topic) && !post.text.is_empty()
        });
        let mut board = Board {
            claims: team
                .claims()
                .filter(|claim| wanted(&claim.topic))
                .cloned()
                .collect(),
            posts: posts.cloned().collect(),
        };
        board.claims.sort_by_key(|claim| claim.done);

        let (mut lines, left_out) = fit(board.claims.iter().map(claim_line), TEXT_BYTES / 2);
        lines.extend((left_out > 0).then(|| {
            format!("… and {left_out} more topics; give the start of a topic to narrow.")
        }));
        if let Some(topic) = topic
            .as_deref()
            .map(str::trim)
            .filter(|topic| team.is_archived(topic))
        {
            lines.insert(0, format!("{} done long ago", quote(topic)));
        }
        let (posts, left_out) = fit(board.posts.iter().map(post_line), TEXT_BYTES / 2);
        board.posts.truncate(posts.len());
        lines.extend(posts);
        if let Some(last) = board.posts.last()
            && left_out > 0
        {
            lines.push(format!(
                "… and {left_out} newer posts; read on with since: {}.",
                last.id
            ));
        }
        ToolOutput::text(if lines.is_empty() {
            "Nothing is on the board.".into()
        } else {
            lines.join("\n")
        })
        .with_data(&board)
    }

    pub(super) async fn post(
        &self,
        BoardPost { kind, topic, text }: BoardPost,
    ) -> Result<ToolOutput> {
        let id = own_cursor(&self.actor)?;
        let post = self
            .workspace
            .ledger
            .commit(|state| state.team.post(id, kind, &topic, text, Timestamp::now()))
            .await?;
        let topic = quote(&post.topic);
        let text = match kind {
            PostKind::Claim => format!("{topic} is yours. Post done or release when you finish."),
            PostKind::Release => format!("Released {topic}."),
            PostKind::Done => format!("Marked {topic} done."),
            PostKind::Finding | PostKind::Note => format!("Posted #{}.", post.id),
        };
        Ok(self.acknowledge(&text).with_data(&post))
    }
}

fn claim_line(
    Claim {
        topic,
        holder,
        done,
    }: &Claim,
) -> String {
    format!(
        "{} {} by {holder}",
        quote(topic),
        if *done { "done" } else { "claimed" }
    )
}

fn post_line(
    Post {
        id,
        kind,
        topic,
        text,
        author,
        ..
    }: &Post,
) -> String {
    format!("#{id} {kind} {} by {author}: {}", quote(topic), quote(text))
}
