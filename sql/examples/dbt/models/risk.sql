{{ sqlnb.train(ref('history'), 'defaulted', exclude=['loan_id']) }}
